import re
from pathlib import Path

import pytest
import yaml

from streamheal.errors import SettingsError
from streamheal.heal import Reason
from streamheal.names import patterns
from streamheal.names.rules import RULES
from streamheal.settings.load import load_settings
from tests.support.metadata import JOB, VIEW, col, ds, fine, happen, healer_of, lineage, upstreams_of

MANUAL = (Path(__file__).parents[2] / "docs/reference/rules.md").read_text()
TO_ICEBERG = {"platform": "hive", "to_platform": "iceberg"}


def recipe(title):
    """The settings under a heading of the manual."""
    return yaml.safe_load(re.search(rf"### {title}\n.*?```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])["heal"]


@pytest.mark.parametrize(
    ("title", "real", "reference"),
    [
        ("Drop Athena's catalog", ds("athena:dim.country"), ds("athena:awsdatacatalog.dim.country")),
        ("Drop Athena's catalog", ds("athena:dim.country"), ds("athena:AwsDataCatalog.Dim.Country")),
        ("Move to another platform", ds("iceberg:db.t"), ds("hive:db.t")),
        ("Add a platform instance", ds("s3:lake.b/t"), ds("s3:b/t")),
        ("Cross environments for one pipeline", ds("bigquery:p.d.t"), ds("bigquery:p.d.t", "DEV")),
        ("Settle a tie", ds("mysql:shop.Orders"), ds("mysql:shop.orders")),
        ("Map files to their table", ds("glue:sales.orders"), ds("s3:lake/orders/2026/04/part-0.parquet")),
    ],
)
def test_each_recipe_heals_unless_the_reference_exists(title, real, reference):
    def resolved(catalog, **settings):
        return healer_of(catalog, **settings).resolve(reference, pipeline="looker-prod").urn

    catalog = [real, "mysql:shop.ORDERS"]
    assert resolved(catalog, **recipe(title)) == real
    assert resolved(catalog) == reference
    assert resolved([*catalog, reference], **recipe(title)) == reference
    assert resolved([], **recipe(title)) == reference


def test_the_recipe_for_a_job_output_needs_downstream():
    settings, given = (
        recipe("Drop a doubled database from job outputs"),
        {"outputDatasets": [ds("athena:dw.dw.t")]},
    )
    healed = healer_of(["athena:dw.t"], **settings).heal(JOB, "dataJobInputOutput", given)
    assert healed.aspect == {"outputDatasets": [ds("athena:dw.t")]}
    upstream_only = healer_of(["athena:dw.t"], **{**settings, "downstream": False})
    assert not upstream_only.heal(JOB, "dataJobInputOutput", given).changed


def test_the_recipe_for_a_view_heals_both_ends():
    healer = healer_of(
        {"mssql:db.s.t": ["Source"], "mssql:db.s.v": ["Source"]}, **recipe("Heal both ends of a view")
    )
    given = {"fineGrainedLineages": [fine(col("mssql:db.s.t", "source"), to=col("mssql:db.s.v", "source"))]}
    assert healer.heal(ds("mssql:db.s.v"), "upstreamLineage", given).aspect["fineGrainedLineages"] == [
        fine(col("mssql:db.s.t", "Source"), to=col("mssql:db.s.v", "Source"), matchType="NORMALIZED")
    ]


def test_the_recipe_for_never_leaves_a_schema_alone():
    healer = healer_of(["snowflake:db.legacy.t", "snowflake:db.s.t"], **recipe("Leave a schema alone"))
    assert healer.resolve(ds("snowflake:DB.LEGACY.T")).reason == Reason.NEVER
    assert healer.resolve(ds("snowflake:DB.S.T")).verdict == "NORMALIZED"


def test_a_downstream_column_never_moves_off_its_entity():
    entity, twin = ds("mssql:DB.S.V"), ds("mssql:db.s.v")
    healer = healer_of({twin: ["A"]}, downstream=True, same_platform=True, rules=RULES)
    given = {"fineGrainedLineages": [fine(to=col(entity, "a"))]}
    assert not healer.heal(entity, "upstreamLineage", given).changed
    (entry,) = healer.heal(twin, "upstreamLineage", given).aspect["fineGrainedLineages"]
    assert entry["downstreams"] == [col(twin, "A")]


@pytest.mark.parametrize(
    ("rewrite", "real", "reference", "rule"),
    [
        (TO_ICEBERG, "iceberg:DB.T", "hive:`db`.`t`", "rewrite+quotes+case"),
        ({"match": r"^cat\.", "replace": ""}, "athena:db.t", 'athena:"cat"."db"."t"', "rewrite+quotes"),
        ({"match": "^", "replace": "lake."}, "s3:lake.b/t", "s3:/b/t/dt=1", "rewrite+paths+partitions"),
        ({"match": r"(\w+)\.(?P<t>\w+)", "replace": r"\g<t>.\1"}, "hive:é.t.db", "hive:é.db.t", "rewrite"),
        ({"match": "(x)?t$", "replace": r"\1\\u"}, "hive:db.\\u", "hive:db.t", "rewrite"),
        ({**TO_ICEBERG, "match": r"^db\."}, "iceberg:db.t", "hive:db.t", "rewrite"),
        ({**TO_ICEBERG, "match": r"^db\."}, "iceberg:dw.t", "hive:dw.t", None),
        (TO_ICEBERG, "iceberg:db.t", "glue:db.t", None),
        ({"match": "t", "replace": "t,("}, "hive:db.u", "hive:db.t", None),
        ({"match": ".*", "replace": ""}, "hive:db.u", "hive:db.t", None),
        ({"match": r"^\C", "replace": ""}, "hive:u", "hive:ét", None),
        (TO_ICEBERG, "iceberg:db.t", "hive:db.\ud800", None),
    ],
)
def test_a_rewrite_combines_with_the_rules(rewrite, real, reference, rule):
    found = healer_of([real], rules=RULES, rewrites=[rewrite]).resolve(ds(reference))
    assert (found.urn, found.rule) == (ds(real if rule else reference), rule)


def test_rewrites_that_find_different_datasets_tie_and_none_feeds_another():
    rewrites = [
        TO_ICEBERG,
        {"platform": "hive", "to_platform": "glue"},
        {"platform": "glue", "to_platform": "trino"},
    ]

    def resolved(*catalog):
        return healer_of(catalog, rewrites=rewrites).resolve(ds("hive:db.t"))

    assert resolved("iceberg:db.t", "glue:db.t").reason == Reason.AMBIGUOUS_DATASET
    assert resolved("glue:db.t").urn == ds("glue:db.t")
    assert resolved("iceberg:db.t", "hive:DB.T").urn == ds("hive:DB.T")
    assert resolved("trino:db.t").reason == Reason.NO_DATASET


def test_a_rewrite_for_one_pipeline_leaves_the_others_alone():
    healer = healer_of({"iceberg:db.t": ["a"]}, rewrites=[{**TO_ICEBERG, "pipeline": "spark-*"}])
    given = lineage(ds("hive:db.t"), columns=[col("hive:db.t", "a")])
    for pipeline, rewrites in [("spark-1", 2), (None, 0), ("dbt", 0), ("spark-2", 2)]:
        assert len(healer.heal(VIEW, "upstreamLineage", given, pipeline=pipeline).rewrites) == rewrites


def test_a_stamp_stays_when_a_reference_has_moved_to_the_platform_of_its_entity():
    healer, entity = healer_of({"iceberg:db.t": ["a"]}, rewrites=[TO_ICEBERG]), ds("iceberg:db.v")
    given = {"fineGrainedLineages": [fine(col("hive:db.t", "a"), col("hive:gone", "a"))]}
    once = healer.heal(entity, "upstreamLineage", given)
    assert once.changed
    assert not healer.heal(entity, "upstreamLineage", once.aspect).changed


def test_an_expression_goes_before_partitions_and_prefers_the_same_environment():
    paths = [{"expression": "s3://b/t/*", "dataset": ds("glue:d.t", env)} for env in ("PROD", "DEV")]
    healer = healer_of(["s3:b/t", *(each["dataset"] for each in paths)], rules=RULES, paths=paths)
    for env in ("PROD", "DEV"):
        assert healer.resolve(ds("s3:b/t/dt=1", env)).urn == ds("glue:d.t", env)
    assert healer.resolve(ds("s3:b/t/dt=1", "QA")).reason == Reason.AMBIGUOUS_DATASET


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    "name", ["a" * 8000 + "!", "[a." * 2600, '"' * 8000, "b" + "/a=1" * 2000, "s3://" + "s3." * 2600]
)
def test_no_pattern_and_no_name_can_hang(name):
    rewrites = [{"match": match, "replace": "x"} for match in ("(a+)+$", "^(a|aa)*b", "(.*a){20}c")]
    found = healer_of([], rules=RULES, rewrites=rewrites).resolve(ds(f"s3:{name}"))
    assert found.verdict == "UNRESOLVED"
    assert len(found.keys) < 100


def test_a_pin_goes_before_case_and_takes_the_columns_along():
    pins = {ds("hive:old"): ds("iceberg:new")}
    healer = healer_of({"hive:OLD": [], "iceberg:new": ["A"]}, pins=pins, rules=RULES)
    healed = healer.heal(VIEW, "upstreamLineage", lineage(ds("hive:old"), columns=[col("hive:old", "a")]))
    assert [(each.after, each.rule) for each in healed.rewrites] == [
        (ds("iceberg:new"), "pin"),
        (col("iceberg:new", "A"), "pin+case"),
    ]
    assert healer_of(["hive:OLD"], pins=pins).resolve(ds("hive:old")).verdict == "UNRESOLVED"


@pytest.mark.parametrize(
    ("columns", "table", "target", "verdict"),
    [
        (["new"], "hive:t", "new", "NORMALIZED"),
        (["new"], "hive:T", "new", "NORMALIZED"),
        (["old", "new"], "hive:t", "old", "EXACT"),
        (["other"], "hive:t", "old", "UNRESOLVED"),
    ],
)
def test_a_column_can_be_pinned_to_one_that_exists(columns, table, target, verdict):
    healer = healer_of({"hive:t": columns}, pins={col("hive:t", "old"): col("hive:t", "new")})
    found = healer.resolve(col(table, "old"))
    assert (found.urn, found.verdict) == (col("hive:t", target), verdict)


@pytest.mark.parametrize("glob", ["*:hive,*", "*:iceberg,DB.?,PROD)", ds("hive:db.t")])
def test_never_guards_both_ends_of_a_rewrite_and_their_columns(glob):
    healer = healer_of({"iceberg:db.t": ["A"]}, rewrites=[TO_ICEBERG], never=[glob])
    given = lineage(ds("hive:db.t"), columns=[col("hive:db.t", "a")])
    healed = healer.heal(VIEW, "upstreamLineage", given)
    assert healed.aspect is given
    assert [each.reason for each in healed.resolutions] == [Reason.NEVER] * 2


def test_never_can_name_one_column():
    healer = healer_of({"hive:t": ["A", "B"]}, never=["urn:li:schemaField:*,a)"])
    healed = healer.heal(
        VIEW, "upstreamLineage", lineage(ds("hive:T"), columns=[col("hive:t", c) for c in "ab"])
    )
    assert upstreams_of(healed.aspect) == [ds("hive:t")]
    assert [each.after for each in healed.rewrites[1:]] == [col("hive:t", "B")]


@pytest.mark.parametrize(
    ("heal", "message"),
    [
        ({"rules": ["case", "quote"]}, "heal.rules.1: Input should be 'quotes'"),
        ({"rewrites": [{"match": "(a", "replace": ""}]}, "heal.rewrites.0: match '(a' is not an RE2 pattern"),
        ({"rewrites": [{"match": r"(a)\1", "replace": ""}]}, "is not an RE2 pattern: invalid escape"),
        ({"rewrites": [{"match": "(?=a)", "replace": ""}]}, "is not an RE2 pattern"),
        ({"rewrites": [{"match": "(a)", "replace": r"\2"}]}, r"has \2, which names no group"),
        ({"rewrites": [{"match": "(a)", "replace": r"\g<b>"}]}, "names no group"),
        ({"rewrites": [{"match": "(a)", "replace": "$1"}]}, "not with $"),
        ({"rewrites": [{"replace": "a"}]}, "replace needs a match"),
        ({"rewrites": [{"platform": "hive"}]}, "changes nothing"),
        ({"rewrites": [{"add_prefix": "a.", "match": "b"}]}, "use either starts_with"),
        ({"rewrites": [{"drop_prefix": "a.", "starts_with": "b."}]}, "does not begin with drop_prefix"),
        ({"rewrites": [{"to_platform": "a,b"}]}, "heal.rewrites.0.to_platform: 'a,b' is not a platform"),
        ({"paths": [{"expression": "b/*", "dataset": VIEW}]}, "heal.paths.0.expression: 'b/*' must start"),
        ({"paths": [{"expression": "s3://b", "dataset": "d.t"}]}, "heal.paths.0.dataset: 'd.t' is not"),
        ({"pins": {"d.t": VIEW}}, "heal.pins: 'd.t' is not a dataset URN"),
        ({"pins": {VIEW: JOB}}, f"'{JOB}' must be URNs of one type of entity"),
        ({"pins": {VIEW: col(VIEW, "a")}}, "must both be"),
        ({"never": ["db.legacy.*"]}, "heal.never.0: 'db.legacy.*' can match no URN"),
    ],
)
def test_a_bad_rule_is_refused_at_load_by_name(heal, message, tmp_path):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"heal": heal}))
    with pytest.raises(SettingsError, match=re.escape(message)):
        load_settings(tmp_path / "s.yaml")


def test_a_heading_with_nothing_under_it_is_empty(tmp_path):
    (tmp_path / "s.yaml").write_text("heal:\n  paths:\n  rewrites:\n  pins:\n  never:\n")
    assert load_settings(tmp_path / "s.yaml").heal == load_settings().heal


def test_where_two_writers_rules_merge_one_stub_each_writer_is_credited_with_its_own():
    healer, stub = healer_of(["hive:eu.t"]), ds("hive:t")
    happen(healer.table, stub, "status", {"removed": False})
    rewrites = [
        {"name": name, "pipeline": name, "match": "^", "replace": "eu."} for name in ("dbt", "airflow")
    ]
    healer = healer_of(healer.table, stubs="merge", rewrites=rewrites)
    sources = [healer.resolve(stub, pipeline=name).source for name in ("dbt", "airflow", "other")]
    assert sources == ["dbt", "airflow", None]


@pytest.mark.parametrize("together_fit", [True, False])
def test_among_hundreds_of_rewrites_each_that_matches_is_tried_and_the_first_is_named(
    monkeypatch, together_fit
):
    if not together_fit:
        monkeypatch.setattr(patterns, "_SET_BYTES", 2000)
    rewrites = [{"name": f"db-{n}", "match": rf"^db{n}\.", "replace": f"prod.db{n}."} for n in range(300)]
    rewrites += [
        {"name": "again", "match": r"DB7\.", "replace": "prod.db7."},
        {"name": "rival", "match": r"\bdb8\b", "replace": "other.db8"},
        {"name": "moved", "platform": "hive", "to_platform": "mysql"},
    ]
    catalog = ["mysql:prod.db7.t", "mysql:prod.db299.t", "mysql:prod.db8.t", "mysql:other.db8.t", "mysql:x"]
    healer = healer_of(catalog, rewrites=rewrites)
    found = [
        healer.resolve(ds(each))
        for each in ("mysql:db7.t", "mysql:DB299.T", "hive:x", "mysql:db8.t", "mysql:db300.t", "mysql:db9.t")
    ]
    assert [each.source or each.reason for each in found] == [
        *("db-7", "db-299", "moved"),
        *(Reason.AMBIGUOUS_DATASET, Reason.NO_DATASET, Reason.NO_DATASET),
    ]


@pytest.mark.parametrize(
    ("rewrite", "written", "expected"),
    [
        ({"add_prefix": "eu."}, "db.t", "hive:eu.db.t"),
        ({"add_prefix": "eu.", "starts_with": ["DB.", "x."]}, "db.t", "hive:eu.db.t"),
        ({"add_prefix": "eu.", "starts_with": "d."}, "db.t", "hive:db.t"),
        ({"add_prefix": "eu.", "exclude": ["DB.T"]}, "db.t", "hive:db.t"),
        ({"drop_prefix": "a+b."}, "A+B.eu.db.t", "hive:eu.db.t"),
        ({"drop_prefix": "us.", "add_prefix": "eu.", "starts_with": "us.db."}, "us.db.t", "hive:eu.db.t"),
        ({"drop_prefix": "us.", "add_prefix": "eu.", "starts_with": "us.x."}, "us.db.t", "hive:us.db.t"),
        ({"to_platform": ["athena", "glue"]}, "db.both", "athena:db.both"),
        ({"to_platform": ["athena", "glue"]}, "db.one", "glue:db.one"),
    ],
)
def test_a_rewrite_by_prefixes_exclusions_or_a_list_of_platforms(rewrite, written, expected):
    healer = healer_of(["hive:eu.db.t", "athena:db.both", "glue:db.both", "glue:db.one"], rewrites=[rewrite])
    assert healer.resolve(ds(f"hive:{written}")).urn == ds(expected)
