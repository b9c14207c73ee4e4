import pytest

from streamheal.openlineage.changes import EarlierEvents, changes_of
from streamheal.openlineage.lineage import EventLineage
from streamheal.openlineage.proposals import all_proposals
from streamheal.wire.files import as_item
from tests.support.datahub import DataHubModel
from tests.support.metadata import col, ds
from tests.support.openlineage import JOB, convert, dataset, event, lineage_of, stored

CATALOG = {f"kafka:{name}": ["id"] for name in ("a", "b", "out")}
A, B, OUT = (ds(name) for name in CATALOG)


def run(name, second, inputs=(), outputs=("out",), kind="COMPLETE"):
    columns = {"id": ("kafka://h", inputs[0], "id")} if inputs else None
    read = [dataset("kafka://h", each) for each in inputs]
    return event(kind, read, [dataset("kafka://h", each, columns=columns) for each in outputs], second, name)


@pytest.fixture(params=["one by one", "at once"])
def after(request):
    """DataHub after some events, which come as a service's batches or as one file."""

    def after(*events, prune=True, model=None, catalog=CATALOG, ingested_before=0, **heal):
        model, runs, edges = model or DataHubModel(), {}, {}
        for batch in [events] if request.param == "at once" else [[each] for each in events]:
            lineage = EventLineage()
            for each in batch:
                lineage.add(convert(each, catalog if events.index(each) >= ingested_before else (), **heal))
            changes = changes_of(lineage, EarlierEvents(runs, lambda job: dict(edges)), prune=prune)
            stored(map(as_item, all_proposals(changes)), model)
            for each in changes.runs:
                runs[each.state.urn] = runs.get(each.state.urn, each.state).plus(each.state)
            (job,) = changes.jobs
            edges.update(job.to_remember)
            for edge in job.to_forget:
                del edges[edge]
        return lineage_of(model)

    return after


def test_with_prune_a_completed_run_drops_the_dataset_that_it_no_longer_names_and_its_columns(after):
    events = run("1", 1, ["A"]), run("2", 2, ["b"])
    assert after(*events) == ([B], [OUT], [(col(B, "id"), col(OUT, "id"))])
    assert after(*events, prune=False)[0] == [A, B]


def test_an_output_goes_as_an_input_does(after):
    assert after(run("1", 1, ["a"], ["b"]), run("2", 2, ["a"])) == (
        [A],
        [OUT],
        [(col(A, "id"), col(OUT, "id"))],
    )


@pytest.mark.parametrize(
    "later",
    [
        [run("2", 2, ["b"], kind="FAIL")],
        [run("2", 2, ["b"], kind="START")],
        [run("2", 2)],
        [run("2", 2, ["a"], kind="START"), run("2", 3, ["b"])],
        [run("2", 3, ["b"]), run("2", 2, ["a"], kind="START")],
        [run("2", 2, ["b"], kind="START"), run("3", 3, ["a"], kind="START"), run("2", 4, ["b"])],
        [run("0", 0, ["b"])],
    ],
    ids=["failed", "running", "no inputs", "named at the start", "late start", "another run", "older run"],
)
def test_an_edge_stays_unless_a_later_completed_run_has_done_without_it(after, later):
    assert A in after(run("1", 1, ["a"]), *later)[0]


def test_an_edge_stays_while_another_spelling_or_another_writer_stands_for_it(after):
    model, by_hand = DataHubModel(), ds("kafka:manual")
    edges = {"inputDatasets": [], "outputDatasets": [], "inputDatasetEdges": [{"destinationUrn": by_hand}]}
    model.write(JOB, "dataJobInputOutput", edges)
    inputs, _, columns = after(run("1", 1, ["A"]), run("2", 2, ["a"]), model=model)
    assert (inputs, columns) == ([A, by_hand], [(col(A, "id"), col(OUT, "id"))])


def test_a_column_edge_stays_as_long_as_its_tables_do(after):
    events = run("1", 1, ["A"]), run("2", 2, ["b", "a"]), run("3", 3, ["b"])
    assert (col(A, "id"), col(OUT, "id")) in after(*events[:2])[2]
    assert after(*events)[2] == [(col(B, "id"), col(OUT, "id"))]


@pytest.mark.parametrize("order", [1, -1])
def test_a_loop_that_a_later_event_would_close_is_taken_apart(after, order):
    events = [run("1", 1, ["out.tmp"], [], "START"), run("1", 2)][::order]
    rewrites = [{"match": r"\.tmp$", "replace": ""}]
    assert after(*events, prune=False, rewrites=rewrites)[:2] == ([ds("kafka:out.tmp")], [OUT])


def on_databricks(kind, second, *, has_mounts):
    """Spark lists the mount points when a Spark job starts, which is after the run's first event."""
    written = dataset("kafka://h", "out", columns={"id": ("dbfs", "/mnt/m/t", "id")})
    given = event(kind, [dataset("dbfs", "/mnt/m/t")], [written], second)
    properties = {"mountPoints": [{"mountPoint": "/mnt/m", "source": "s3://b"}] if has_mounts else []}
    given["run"]["facets"] = {"environment-properties": {"environment-properties": properties}}
    return given


@pytest.mark.parametrize("prune", [False, True])
def test_the_edges_of_a_dbfs_path_go_once_an_event_tells_what_is_mounted_there(after, prune):
    events = on_databricks("START", 1, has_mounts=False), on_databricks("RUNNING", 2, has_mounts=True)
    assert after(*events, prune=prune) == ([ds("s3:b/t")], [OUT], [(col("s3:b/t", "id"), col(OUT, "id"))])


@pytest.mark.parametrize("prune", [False, True])
def test_a_dataset_that_links_only_later_replaces_its_unlinked_spelling(after, prune):
    events = run("1", 1, ["A"], ["OUT"]), run("2", 2, ["A"], ["OUT"], kind="START")
    assert after(*events, prune=prune, ingested_before=1) == ([A], [OUT], [(col(A, "id"), col(OUT, "id"))])


def test_so_does_one_that_links_with_no_rule_unless_both_spellings_are_real(after):
    upper, lower = ds("snowflake:DB.S.T"), ds("snowflake:db.s.t")
    events = [event(outputs=[dataset("snowflake://h", name)]) for name in ("db.s.t", "DB.S.T")]
    assert after(*events, prune=False, catalog=[upper], ingested_before=1)[1] == [upper]
    assert {*after(*events, prune=False, catalog=[upper, lower])[1]} == {upper, lower}
