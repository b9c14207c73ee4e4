"""Which writes GMS takes, and what it does with the others."""

import json

import pytest

from tests.live.api import proposal_fields
from tests.support.metadata import chart_info, fine, lineage, upstream, upstreams_of

LINEAGE = "upstreamLineage"


def column(urn, name="id"):
    return f"urn:li:schemaField:({urn},{name})"


def failed_values(datahub):
    return [json.loads(proposal["aspect"]["value"]) for proposal, _ in datahub.failed_proposals()]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda entry: entry | {"query": "NONE"},
        lambda entry: {key: value for key, value in entry.items() if key != "upstreamType"},
        lambda entry: entry | {"upstreams": "invalid"},
    ],
    ids=["a query that is no URN", "a missing field", "a wrong type"],
)
def test_an_invalid_aspect_is_refused_whole(datahub, view, tables, spoil, refused_writes):
    entry = spoil(fine(column(tables[0]), to=column(view)))
    aspect = lineage(tables[0]) | {"fineGrainedLineages": [entry]}
    response = datahub.try_write(view, LINEAGE, aspect)
    assert response.status_code == 422
    assert "Failed to validate record" in response.json()["message"]
    datahub.send(view, LINEAGE, aspect)
    assert failed_values(datahub) == [aspect]
    assert datahub.aspect(view, LINEAGE) is None
    refused_writes.clear()


def test_match_type_is_taken(datahub, view, tables):
    aspect = {"upstreams": [upstream(tables[0], matchType="NORMALIZED")]}
    datahub.write(view, LINEAGE, aspect)
    assert datahub.aspect(view, LINEAGE) == aspect


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"If-Version-Match": "-1"}, "Expected version -1, actual version 1"),
        ({"If-Version-Match": "2"}, "Expected version 2, actual version 1"),
        ({"If-Unmodified-Since": "2020-01-01T00:00:00.000Z"}, "> 1577836800000 (epoch ms)"),
    ],
)
def test_a_failed_condition_is_told_by_its_text(datahub, view, tables, headers, reason):
    datahub.write(view, LINEAGE, lineage(tables[0]), headers={"If-Version-Match": "-1"})
    response = datahub.try_write(view, LINEAGE, lineage(tables[1]), headers=headers)
    assert response.status_code == 422
    assert "subType=PRECONDITION" in response.json()["message"]
    assert reason in response.json()["message"]
    datahub.send(view, LINEAGE, lineage(tables[1]), headers=headers)
    ((_, error),) = datahub.failed_proposals()
    assert reason.removeprefix("> ") in error
    assert datahub.aspect(view, LINEAGE) == lineage(tables[0])


def test_a_write_that_changes_nothing_spoils_no_condition(datahub, view, tables):
    for _ in range(2):
        datahub.write(view, LINEAGE, lineage(tables[0]))
    datahub.write(view, LINEAGE, lineage(tables[1]), headers={"If-Version-Match": "1"})
    assert datahub.aspect(view, LINEAGE) == lineage(tables[1])


def test_a_create_if_missing_of_a_stored_aspect_is_dropped_in_silence(datahub, view, tables):
    for table in tables[:2]:
        datahub.write(view, LINEAGE, lineage(table), "CREATE", {"If-None-Match": "*"})
    assert datahub.aspect(view, LINEAGE) == lineage(tables[0])


@pytest.mark.parametrize(("version", "left"), [("1", 2), ("9", 0)], ids=["holds", "fails"])
def test_in_one_poll_a_conditional_write_erases_the_write_before_it(datahub, view, tables, version, left):
    datahub.write(view, LINEAGE, lineage(tables[0]))
    datahub.send_together(
        [
            proposal_fields(view, LINEAGE, lineage(tables[1])),
            proposal_fields(view, LINEAGE, lineage(tables[2]), "UPSERT", {"If-Version-Match": version}),
        ]
    )
    datahub.await_proposals()
    assert datahub.aspect(view, LINEAGE) == lineage(tables[left])


def test_in_one_poll_an_invalid_write_takes_the_valid_ones_with_it(datahub, view, tables, refused_writes):
    aspects = {"datasetProperties": {"name": "x"}, LINEAGE: {"upstreams": "invalid"}}
    datahub.send_together([proposal_fields(view, *each) for each in aspects.items()])
    assert failed_values(datahub) == list(aspects.values())
    assert datahub.aspect(view, "datasetProperties") is None
    refused_writes.clear()


def test_a_patch_may_remove_a_missing_key_once_but_not_twice(datahub, view, tables, refused_writes):
    datahub.write(view, LINEAGE, lineage(tables[0]))
    remove = {"op": "remove", "path": f"/upstreams/{tables[1]}"}
    datahub.patch(view, LINEAGE, [remove])
    assert not datahub.try_write(view, LINEAGE, [remove, remove], "PATCH").ok
    assert upstreams_of(datahub.aspect(view, LINEAGE)) == [tables[0]]
    refused_writes.clear()


def test_a_column_patch_fills_in_the_entry_and_drops_match_type(datahub, view, tables):
    stamped = fine(column(tables[0]), to=column(view), matchType="NORMALIZED")
    datahub.write(view, LINEAGE, lineage(tables[0]) | {"fineGrainedLineages": [stamped]})
    path = f"/fineGrainedLineages/NONE/{column(view)}/NONE/{column(tables[1])}"
    datahub.patch(view, LINEAGE, [{"op": "add", "path": path, "value": {"confidenceScore": 1.0}}])
    (entry,) = datahub.aspect(view, LINEAGE)["fineGrainedLineages"]
    entry["upstreams"].sort()
    assert entry == fine(column(tables[0]), column(tables[1]), to=column(view), transformOperation="NONE")


def test_an_entry_with_two_downstreams_makes_every_patch_fail(datahub, view, tables, refused_writes):
    entry = fine(column(tables[0]), downstreams=[column(view, "a"), column(view, "b")])
    datahub.write(view, LINEAGE, lineage(tables[0]) | {"fineGrainedLineages": [entry]})
    add = {"op": "add", "path": f"/upstreams/{tables[1]}", "value": upstream(tables[1])}
    assert not datahub.try_write(view, LINEAGE, [add], "PATCH").ok
    refused_writes.clear()


def test_any_patch_of_a_chart_cuts_its_inputs_to_the_last(datahub, tables):
    chart = datahub.names.chart("sales")
    datahub.write(chart, "chartInfo", chart_info(*tables))
    datahub.patch(chart, "chartInfo", [{"op": "add", "path": "/title", "value": "Sales"}])
    assert datahub.aspect(chart, "chartInfo")["inputs"] == [{"string": tables[2]}]
