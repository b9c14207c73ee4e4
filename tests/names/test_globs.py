import pytest

from streamheal.names import globs
from streamheal.names.globs import PathIndex, any_glob, url_segments
from tests.support.metadata import ds, healer_of

DATA = "s3://my-bucket/data"
SALES = f"{DATA}/raw/sales"
ADLS = "abfss://c@acct.dfs.core.windows.net"
TARGET = ds("glue:db.t")

# The glob table of Acceldata's page on OpenLineage asset correlation, and its other two stores.
ROWS = [
    (f"{DATA}/events.parquet", f"{DATA}/events.parquet", True),
    (f"{DATA}/*.parquet", f"{DATA}/events.parquet", True),
    (f"{DATA}/incoming/*", f"{DATA}/incoming", True),
    (f"{DATA}/raw/*", f"{SALES}/date=2026-04-01/file.parquet", True),
    (SALES, f"{SALES}/date=2026-04-01", True),
    (f"{SALES}/ingestion_date=*", f"{SALES}/ingestion_date=2026-04-01", True),
    (f"{SALES}/ingestion_date=*/*.parquet", f"{SALES}/ingestion_date=2026-04-01", True),
    (f"{DATA}/*/incoming", f"{DATA}/landing/incoming", True),
    (f"{DATA}/cleansed/date=????-??-??", f"{DATA}/cleansed/date=2026-04-01", True),
    (SALES, f"{SALES}/date=2026-04-01/file.parquet", False),
    (f"{DATA}/raw/**", f"{SALES}/date=2026-04-01/file.parquet", False),
    (f"{SALES}/ingestion_date=2025-01-01", f"{SALES}/ingestion_date=2026-04-01", False),
    (f"{DATA}/raw/other_table/ingestion_date=*", f"{SALES}/ingestion_date=2026-04-01", False),
    ("s3://other-bucket/data/events.parquet", f"{DATA}/events.parquet", False),
    ("s3n://my-bucket/data/*.parquet", f"{DATA}/events.parquet", False),
    (f"{DATA}/*", "file://my-bucket/data/x", False),
    (f"{DATA}/*", "dbfs://my-bucket/data/x", False),
    (f"{ADLS}/*", "wasbs://c@acct.dfs.core.windows.net/x", False),
    ("gs://b/*", "gs://b/x", True),
    ("gcs://b/*", "gcs://b/x", True),
    ("gs://b/*", "gcs://b/x", False),
    (f"{ADLS}/*", f"{ADLS}/x", True),
    (f"{ADLS}/*", "abfss://c@other.dfs.core.windows.net/x", False),
]
EDGES = [
    (f"{DATA}/raw/**", SALES, True),
    (f"{DATA}/raw/**", f"{DATA}/raw", False),
    (f"{DATA}/*/incoming", f"{DATA}/a/b/incoming", False),
    (f"{DATA}/*.parquet", f"{DATA}/events.csv", False),
    (f"{DATA}/d=??", f"{DATA}/d=1", False),
    (f"{DATA}/d=*", DATA, False),
    (f"{DATA}/events.parquet", DATA, False),
    (f"{DATA}/[ab]*", f"{DATA}/a1", False),
    (f"{DATA}/[ab]*", f"{DATA}/[ab]1", True),
    (f"{DATA}/t/", f"{DATA}//t", True),
    (f"{DATA}/t.V1", f"{DATA}/t.V1/x", True),
    (f"{DATA}/t", f"{DATA}/T", False),
]


def healer_with(*expressions, **settings):
    paths = [{"expression": each, "dataset": ds(f"glue:db.t{n or ''}")} for n, each in enumerate(expressions)]
    return healer_of([each["dataset"] for each in paths], paths=paths, **settings)


@pytest.mark.parametrize(("expression", "url", "links"), ROWS + EDGES)
def test_an_expression_covers_a_url(expression, url, links):
    healer = healer_with(expression)
    assert healer.resolver.path_dataset(url) == (TARGET if links else None)
    assert (healer.resolve(ds("s3:my-bucket/data/x"), url=url).dataset == TARGET) == links


@pytest.mark.parametrize(
    ("expression", "url", "links"), [r for r in ROWS + EDGES if r[1].startswith("s3://")]
)
def test_an_expression_covers_the_same_path_in_a_urn(expression, url, links):
    found = healer_with(expression).resolve(ds(f"s3:{url.removeprefix('s3://')}"))
    assert (found.dataset, found.rule) == ((TARGET, "expression") if links else (None, None))


@pytest.mark.parametrize(
    ("expression", "reference", "links"),
    [
        ("gs://b/*", "gcs:b/x", True),
        ("gs://b/*", "s3:b/x", False),
        (f"{ADLS}/t/*", "abs:c/t/x", True),
        (f"{ADLS}/t/*", f"abs:{ADLS}/t/x", True),
        (f"{ADLS}/t/*", "abs:abfss://c@other.dfs.core.windows.net/t/x", False),
        ("mssql://host/db", "mssql:other.dbo.t", False),
    ],
)
def test_an_expression_keeps_to_its_platform_and_account(expression, reference, links):
    assert (healer_with(expression, rules=["paths"]).resolve(ds(reference)).dataset == TARGET) == links


@pytest.mark.parametrize(
    ("winner", "loser", "path"),
    [
        ("b/d/t/*", "b/d/*", "b/d/t/x"),
        ("b/d/e.csv", "b/d/*.csv", "b/d/e.csv"),
        ("b/d/*.csv", "b/d/*", "b/d/e.csv"),
        ("b/d/??", "b/d/**", "b/d/ab"),
        ("b/*/sales/x", "b/d/*", "b/d/sales/x"),
        ("b/d/t", "b/d/*", "b/d/t/x"),
        ("b/d/*", "b/d", "b/d/x"),
        ("b/d", "b/d/*", "b/d"),
        ("b/d", "b/d/*.csv", "b/d"),
    ],
)
def test_the_most_specific_expression_wins_in_either_order(winner, loser, path):
    winner, loser, url = (f"s3://{each}" for each in (winner, loser, path))
    assert healer_with(loser).resolver.path_dataset(url) == TARGET
    assert healer_with(winner, loser).resolver.path_dataset(url) == TARGET
    assert healer_with(loser, winner).resolver.path_dataset(url) == ds("glue:db.t1")


def test_a_tie_between_expressions_is_refused():
    healer = healer_with("s3://b/x/**", "s3://b/*/y")
    assert healer.resolver.path_dataset("s3://b/x/y") is None
    assert healer.resolve(ds("s3:b/x/y")).reason == "ambiguous_dataset"


@pytest.mark.parametrize("shape", ["t{}/*", "t{}_*.csv", "*_t{}.csv", "part-*-t{}-*.csv", "*/t{}/d=*"])
def test_ten_thousand_expressions_cost_a_path_a_few_matches(shape, monkeypatch):
    tried = []
    monkeypatch.setattr(globs, "any_glob", lambda given: tried.append(given) or any_glob(given))
    index = PathIndex((url_segments(f"s3://b/{shape.format(n)}"), n) for n in range(10_000))
    assert index.best(url_segments(f"s3://b/{shape.format(4321).replace('*', 'x')}")) == [4321]
    assert len(tried) <= 2


@pytest.mark.timeout(20)
def test_no_glob_can_hang():
    glob, text = "*a" * 40 + "*b", "a" * 8000
    healer = healer_with(f"s3://b/{glob}", never=[glob], skip_pipelines=[glob])
    assert not healer.skips(text, text)
    assert healer.resolve(ds(f"s3:b/{text}")).verdict == "UNRESOLVED"
    assert healer.resolve(ds(f"s3:b/{text}b")).dataset == TARGET
