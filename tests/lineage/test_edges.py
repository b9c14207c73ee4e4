"""`apply_write` and the patch builder, against the independent model of GMS's patch templates."""

import copy
import random

import pytest

from streamheal.errors import UnreadableError
from streamheal.lineage.edges import Edge, apply_write, edges_of, with_edges
from streamheal.lineage.graph import StoredLineage
from streamheal.lineage.patches import patch_between
from streamheal.lineage.proposal import Proposal
from tests.support.aspect_schema import InvalidError
from tests.support.metadata import JOB, col, ds
from tests.support.patches import FINE_GRAINED, TEMPLATES, apply_patch

TABLES = [ds(name) for name in ("hive:a", "hive:b", "s3:bucket/c~d")]
COLUMNS = [col(table, "id") for table in TABLES]
COLUMN_KEYS = (["NONE", "COPY", "a/b", ""], COLUMNS, ["NONE", "urn:li:query:q"], COLUMNS)
ASPECTS = ("upstreamLineage", "dataJobInputOutput", "chartInfo", "dashboardInfo")
STORIES = 300


def path(*steps):
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)


def an_entry(rng, name, field, urn):
    keys = TEMPLATES[name][field]
    if keys:
        return {keys[0]: urn, "created": {"time": rng.randrange(3)}}
    return {"string": urn} if name == "chartInfo" else urn


def a_list(rng, name, field):
    if field != FINE_GRAINED:
        return [an_entry(rng, name, field, urn) for urn in rng.sample(TABLES, rng.randrange(4))]
    return [
        {"downstreams": [downstream], "upstreams": rng.sample(COLUMNS, rng.randrange(1, 3))}
        | ({} if transform == "NONE" else {"transformOperation": transform})
        | ({} if query == "NONE" else {"query": query})
        for transform, downstream, query, _ in (map(rng.choice, COLUMN_KEYS) for _ in range(rng.randrange(5)))
    ]


def an_aspect(rng, name):
    return {field: a_list(rng, name, field) for field in TEMPLATES[name]}


def a_column_operation(rng):
    steps, other = ([FINE_GRAINED, *map(rng.choice, COLUMN_KEYS)] for _ in range(2))
    depth = rng.randrange(2, 6)
    return rng.choice(
        [
            {"op": "add", "path": path(*steps), "value": {"confidenceScore": 0.5}},
            {"op": "add", "path": path(*steps, "confidenceScore"), "value": 0.5},
            {"op": "add", "path": path(*steps[:4]), "value": {steps[4]: {}}},
            {"op": "remove", "path": path(*steps[:depth])},
            {"op": rng.choice(["move", "copy"]), "from": path(*other[:depth]), "path": path(*steps[:depth])},
        ]
    )


def an_operation(rng, name):
    field = rng.choice(list(TEMPLATES[name]))
    if rng.random() < 0.1:
        whole = {"op": "add", "path": path(field), "value": a_list(rng, name, field)}
        return whole if field == FINE_GRAINED or rng.random() < 0.5 else {"op": "remove", "path": path(field)}
    if field == FINE_GRAINED:
        return a_column_operation(rng)
    urn, other = rng.sample(TABLES, 2)
    at = path(field, urn)
    choices = [
        {"op": "add", "path": at, "value": an_entry(rng, name, field, urn)},
        {"op": "remove", "path": at},
    ]
    if keys := TEMPLATES[name][field]:
        choices += [
            {"op": "replace", "path": at, "value": an_entry(rng, name, field, urn)},
            {"op": "add", "path": at, "value": {"created": {"time": 7}}},
            {"op": "add", "path": at, "value": an_entry(rng, name, field, other)},
            {"op": "add", "path": f"{at}/created/time", "value": 9},
            {"op": "add", "path": f"{at}/{keys[0]}", "value": other},
            {"op": rng.choice(["move", "copy"]), "from": path(field, other), "path": at},
        ]
    return rng.choice(choices)


def stored_in(name, aspect):
    """The edges of an aspect, read without the product."""
    found = set()
    for field, keys in TEMPLATES[name].items():
        for entry in aspect.get(field, ()):
            if field == FINE_GRAINED:
                key = (
                    entry["downstreams"][0],
                    entry.get("transformOperation", "NONE"),
                    entry.get("query", "NONE"),
                )
                found |= {(field, urn, *key) for urn in entry["upstreams"]}
            else:
                urn = entry if isinstance(entry, str) else entry[keys[0] if keys else "string"]
                found.add((field, urn, "", "NONE", "NONE"))
    return found


def patch(name, *operations):
    return Proposal(JOB, name, list(operations), "PATCH")


@pytest.mark.parametrize("name", ASPECTS)
def test_a_patch_leaves_the_edges_that_gms_would_store(name):
    accepted = 0
    for seed in range(STORIES * 3):
        rng = random.Random(seed)
        aspect = an_aspect(rng, name)
        operations = [an_operation(rng, name) for _ in range(rng.randrange(1, 4))]
        if len({each["path"] for each in operations if "/inputs/" in each["path"]}) < sum(
            "/inputs/" in each["path"] for each in operations
        ):
            continue  # GMS does remove one of a chart's inputs that the same patch has added
        try:
            # GMS makes the keys of later operations first. A copy of such an empty key is left out here.
            *_, expected = (apply_patch(name, aspect, operations[: n + 1]) for n in range(len(operations)))
        except InvalidError:
            continue
        accepted += 1
        given = copy.deepcopy((aspect, operations))
        edges = apply_write(edges_of(name, aspect), patch(name, *operations))
        assert set(edges) == stored_in(name, expected), (seed, operations)
        assert all(entry in expected[edge.field] for edge, entry in edges.items() if not edge.downstream), (
            seed
        )
        assert (aspect, operations) == given

        graph, whole = StoredLineage(), StoredLineage()
        graph.apply(Proposal(JOB, name, aspect))
        graph.apply(patch(name, *operations))
        whole.apply(Proposal(JOB, name, expected))
        assert set(graph.table_edges()) == set(whole.table_edges()), seed
        assert set(graph.column_edges()) == set(whole.column_edges()), seed
        assert graph.other_edges() == whole.other_edges(), seed
    assert accepted > STORIES


@pytest.mark.parametrize("name", ["upstreamLineage", "dataJobInputOutput", "dashboardInfo"])
def test_gms_takes_the_patch_between_two_aspects_and_stores_the_second(name):
    for seed in range(STORIES):
        rng = random.Random(seed)
        first, second = an_aspect(rng, name), an_aspect(rng, name)
        before, after = (edges_of(name, each) for each in (first, second))
        patched = apply_patch(name, first, list(patch_between(before, after)))
        assert (
            stored_in(name, patched) == stored_in(name, with_edges({}, after)) == stored_in(name, second)
        ), seed


def test_a_transform_that_java_left_unescaped_is_one_step():
    operation = {
        "op": "add",
        "path": f"/{FINE_GRAINED}/a/b{path(COLUMNS[0], 'NONE', COLUMNS[1])}",
        "value": {},
    }
    edges = apply_write({}, patch("upstreamLineage", operation))
    assert list(edges) == [Edge(FINE_GRAINED, COLUMNS[1], COLUMNS[0], "a/b")]


def test_a_remove_inside_an_edge_takes_only_that_member():
    edges = edges_of("upstreamLineage", {"upstreams": [{"dataset": TABLES[0], "type": "VIEW", "query": "q"}]})
    removes = ({"op": "remove", "path": path("upstreams", urn, "query")} for urn in TABLES)
    after = apply_write(edges, patch("upstreamLineage", *removes))
    assert after == {Edge("upstreams", TABLES[0]): {"dataset": TABLES[0], "type": "VIEW"}}


def test_more_than_a_million_pairs_of_columns_are_refused():
    columns = [col(TABLES[0], f"c{n}") for n in range(1001)]
    with pytest.raises(UnreadableError, match="more than 1,000,000 pairs"):
        edges_of("upstreamLineage", {FINE_GRAINED: [{"upstreams": columns, "downstreams": columns}]})
