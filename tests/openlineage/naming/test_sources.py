"""How `openlineage.sources` ties a namespace to a platform instance and an environment."""

import pytest
from pydantic import ValidationError

from streamheal.names.rules import RULES
from streamheal.settings.openlineage import OpenLineageSettings
from tests.support.metadata import ds, healer_of
from tests.support.openlineage import dataset, link, verdict

GLUE = "arn:aws:glue:us-east-1:123456789012"
REST = "https://catalog.example.com/prod"


def named(name, *namespaces):
    return [dataset(namespace, name) for namespace in namespaces]


def iceberg(symlink, kind="rest", **facet):
    return dataset("s3://b", "x", (symlink, "ns.t"), framework="iceberg", type=kind, **facet)


# The source's namespace, the dataset, what matches the source, and what does not.
SOURCES = [
    (
        "snowflake://org-my_acct",
        "snowflake:db.s.t",
        named("db.s.t", "snowflake://ORG-MY_ACCT", "jdbc:snowflake://org-my-acct.snowflakecomputing.com:443"),
        named("db.s.t", "snowflake://org-other", "snowflake"),
    ),
    (
        "xy12345.us-east-1",
        "snowflake:db.s.t",
        named("db.s.t", "snowflake://xy12345.us-east-1.aws"),
        named("db.s.t", "snowflake://xy12345.eu-west-1.aws"),
    ),
    (
        "redshift://c.us-east-1:5439",
        "redshift:db.s.t",
        named("db.s.t", "redshift://c.us-east-1", "redshift://c.id.us-east-1.redshift.amazonaws.com:5439"),
        named(
            "db.s.t", "redshift://d.us-east-1:5439", "redshift://c.us-west-2:5439", "redshift://c.us-east-1:1"
        ),
    ),
    (
        "trino://h:8443",
        "trino:c.s.t",
        named("c.s.t", "trino://H:8443/", "jdbc:trino://me@h:8443/c"),
        named("c.s.t", "trino://h", "trino://h2:8443"),
    ),
    (
        "oracle://h:1522",
        "oracle:s.t",
        named(
            "s.t",
            "jdbc:oracle:thin:scott/tiger@h:1522:SID",
            "jdbc:oracle:thin:@(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST=h)(PORT=1522)))",
        ),
        named("s.t", "oracle://h"),
    ),
    ("a:9092,b:9092", "kafka:t", named("t", "kafka://b:9092", "kafka://c,a"), named("t", "kafka://c:9092")),
    ("bigquery://p", "bigquery:p.d.t", named("P.d.t", "bigquery"), named("q.d.t", "bigquery")),
    ("pubsub://p", "pubsub:p.t", named("topic:p:t", "pubsub"), named("topic:q:t", "pubsub")),
    (
        GLUE,
        "glue:db.t",
        named("db.t", GLUE + "/", GLUE.removeprefix("arn:")),
        named("db.t", GLUE.replace("east", "west"), GLUE.replace("123", "999")),
    ),
    (
        "arn:aws:glue:us-east-1",
        "iceberg:ns.t",
        [iceberg(GLUE, "glue")],
        [iceberg(GLUE.replace("east", "west"), "glue"), iceberg(REST)],
    ),
    (
        REST,
        "iceberg:ns.t",
        [iceberg(REST + "/", metadataUri=REST), iceberg("s3://b/warehouse", metadataUri=REST)],
        [iceberg(REST + "2"), iceberg(REST + "/sub"), iceberg(REST, metadataUri="https://other/prod")],
    ),
    (
        "unitycatalog://ws",
        "databricks:c.s.t",
        [dataset("s3://b", "x", ("unity-catalog", "c.s.t"), metadataUri="https://ws/api")],
        named("c.s.t", "unitycatalog://other", "unity-catalog"),
    ),
    ("s3://b", "s3:b/k", named("k", "s3a://b"), named("k", "s3://b2")),
    ("s3://b/in", "s3:b/in/k", named("in/k", "s3://b"), named("inbox/k", "s3://b")),
    (
        "abfss://other@acct.dfs.core.windows.net",
        "abs:c/k",
        named("k", "wasbs://c@acct.blob.core.windows.net"),
        named("k", "abfss://c@acct2.dfs.core.windows.net"),
    ),
]
each_source = pytest.mark.parametrize(
    ("namespace", "short", "same", "other"), SOURCES, ids=[s[0] for s in SOURCES]
)


@each_source
def test_a_source_gives_its_instance_and_environment_to_any_spelling(namespace, short, same, other):
    platform, name = short.split(":")
    source = {"platform": platform, "namespace": namespace, "platform_instance": "eu", "env": "dev"}
    real = ds(f"{platform}:eu.{name}", "DEV")
    for given in same:
        assert verdict(link(given, [short, real], [source])) == (real, "linked"), given


@each_source
def test_a_refused_namespace_gets_a_urn_that_no_rule_can_take_to_the_catalog(namespace, short, same, other):
    source = {"platform": short.split(":")[0], "namespace": namespace}
    repair = healer_of([short], rules=RULES, paths=[{"expression": "s3://b2/*", "dataset": ds(short)}])
    found = [link(given, [short], [source]) for given in other]
    assert {each.result for each in found} == {"unknown_source"}
    assert all(each.urn.startswith("urn:li:dataset:(urn:li:dataPlatform:openlineage,") for each in found)
    assert not any(repair.resolve(each.urn).dataset for each in found)
    assert len({each.urn for each in found}) == len(other)


def test_a_platform_with_no_sources_links_by_name_whatever_other_platforms_have():
    sources = [
        {"platform": "iceberg", "namespace": GLUE, "env": "DEV"},
        {"platform": "hive", "namespace": "s3://b"},
    ]
    assert verdict(link(dataset(GLUE, "db.t"), ["glue:db.t"], sources)) == (ds("glue:db.t"), "linked")
    assert verdict(link(dataset("s3://b", "k"), ["s3:b/k"], sources)) == (ds("s3:b/k"), "linked")


@pytest.mark.parametrize(
    ("namespace", "short"),
    [
        ("redshift://my-cluster.us-east-1:5439", "redshift:dev.public.orders"),
        ("sqlserver://h:1433", "mssql:dev.public.orders"),
        ("oracle://h", "oracle:dev.public.orders"),
    ],
)
def test_the_sources_database_fills_in(namespace, short):
    source = {"platform": short.split(":")[0], "namespace": namespace, "database": "dev"}
    assert verdict(link(dataset(namespace, "public.orders"), [short], [source])) == (ds(short), "linked")


def test_the_database_in_an_event_goes_before_the_sources():
    source = {"platform": "postgres", "namespace": "postgres://h", "database": "dev"}
    assert link(dataset("jdbc:postgresql://h/live", "s.t"), [], [source]).urn == ds("postgres:live.s.t")
    assert link(dataset("postgres://h", "live.s.t"), [], [source]).urn == ds("postgres:live.s.t")


def test_for_bigquery_the_database_is_the_project():
    source = {"platform": "bigquery", "namespace": "bigquery://", "database": "p"}
    assert link(dataset("bigquery", "p.d.t"), ["bigquery:p.d.t"], [source]).result == "linked"
    assert link(dataset("bigquery", "q.d.t"), ["bigquery:q.d.t"], [source]).result == "unknown_source"


@pytest.mark.parametrize(
    ("namespace", "name", "sources", "expected"),
    [
        ("bigquery", "d.t", [{"database": "p"}], "bigquery:p.d.t"),
        ("bigquery", "`d.t_20260101`", [{"namespace": "bigquery://p"}], "bigquery:p.d.t"),
        ("bigquery", "p:d.t", [{"database": "p"}], "bigquery:p.d.t"),
        ("bigquery://p", "d.t", [], "bigquery:p.d.t"),
        ("bigquery://p", "d.t", [{"database": "p"}, {"database": "q"}], "bigquery:p.d.t"),
        ("pubsub", "topic:t", [{"database": "p"}], "pubsub:p.t"),
    ],
)
def test_a_source_or_the_namespace_fills_in_the_project_that_a_name_lacks(namespace, name, sources, expected):
    sources = [{"platform": expected.partition(":")[0], **each} for each in sources]
    found = link(dataset(namespace, name), [expected], sources)
    assert (found.urn, found.result) == (ds(expected), "linked")


def test_a_name_without_a_project_is_refused_where_sources_offer_two():
    sources = [{"platform": "bigquery", "database": each} for each in "pq"]
    assert link(dataset("bigquery", "d.t"), ["bigquery:p.d.t"], sources).result == "ambiguous_source"


def test_the_closest_source_wins_and_a_tie_is_refused():
    sources = [
        {"platform": "postgres", "env": "QA"},
        {"platform": "postgres", "namespace": "postgres://h", "database": "a", "env": "DEV"},
        {"platform": "postgres", "namespace": "postgres://h/b", "env": "STG"},
    ]
    assert link(dataset("postgres://h", "B.s.t"), [], sources).urn == ds("postgres:B.s.t", "STG")
    assert link(dataset("postgres://other", "b.s.t"), [], sources).urn == ds("postgres:b.s.t", "QA")
    assert (
        link(dataset("postgres://h", "s.t"), [ds("postgres:a.s.t", "DEV")], sources).result
        == "ambiguous_source"
    )


@pytest.mark.parametrize("namespace", ["mysql://h:3306", "my-warehouse"])
def test_a_source_may_claim_a_namespace_for_another_platform(namespace):
    source = {"platform": "mariadb", "namespace": namespace}
    assert link(dataset(namespace, "db.t"), ["mariadb:db.t", "mysql:db.t"], [source]).urn == ds(
        "mariadb:db.t"
    )
    assert link(dataset("mysql://h2", "db.t"), ["mysql:db.t"], [source]).urn == ds("mysql:db.t")


@pytest.mark.parametrize(
    "namespace",
    [
        "postgres://me:hunter2@h/db",
        "postgres://me:hunter2/x@y@h/db",
        "postgres://me:hunter2?x@h/db",
        "jdbc:postgresql://h/db?user=me&password=hunter2",
        "jdbc:postgresql://h/db?user=me@corp&password=a@hunter2",
        "jdbc:sqlserver://h;password=hunter2",
        "jdbc:oracle:thin:me/hunter2@h:1521/db",
        "jdbc:db2://h:50000/db:password=hunter2;",
        "jdbc:teradata://h/USER=me,PASSWORD=hunter2",
        "s3a://key:hunter2@b",
        "s3a://key:hunter2/x@b",
        "s3a://key:x/hunter2@b",
        "s3a://key:/hunter2/@b",
        "s3a://hunter2@b",
        "https://h/file?token=hunter2",
    ],
)
def test_credentials_in_a_namespace_reach_neither_a_urn_nor_a_message(namespace):
    sources = [{"platform": platform, "namespace": "elsewhere"} for platform in ("postgres", "mssql", "s3")]
    paths = [{"expression": "s3://b/*", "dataset": ds("s3:b")}]
    found = [link(dataset(namespace, "s.t"), [], each, paths=paths) for each in ([], sources)]
    assert "hunter2" not in repr(found)


@pytest.mark.parametrize(
    ("namespace", "name", "short"),
    [
        ("s3a://key:sec/ret@b", "t", "s3:b/t"),
        ("hdfs://nn:8020/user/me@REALM", "t", "hdfs:nn/user/me@REALM/t"),
        ("https://h", "/f.csv?token=secret", "https:h/f.csv"),
        ("https://acct.blob.core.windows.net", "/c/f.csv?sig=secret", "abs:c/f.csv"),
        ("s3://b", "what?.csv", "s3:b/what?.csv"),
    ],
)
def test_a_path_loses_its_credentials_and_nothing_else(namespace, name, short):
    assert verdict(link(dataset(namespace, name), [short])) == (ds(short), "linked")


def test_an_arn_of_a_service_with_a_digit_keeps_its_account():
    ours, theirs = (f"arn:aws:s3tables:us-east-1:{account}" for account in (1, 2))
    sources = [{"platform": "iceberg", "namespace": ours}]
    tables = [dataset("s3://b", "x", (arn, "ns.t"), framework="iceberg") for arn in (ours, theirs)]
    assert [link(each, ["iceberg:ns.t"], sources).result for each in tables] == ["linked", "unknown_source"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sources": [{"platform": "hive", "env": "production"}]}, "environments: "),
        ({"sources": [{"namespace": "hive://h"}]}, "platform"),
        ({"http": {"enabled": True, "token": "t"}}, "needs openlineage.topic"),
        ({"topic": "t", "http": {"enabled": True, "token": " "}}, "needs openlineage.http.token"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        OpenLineageSettings.model_validate(settings)
