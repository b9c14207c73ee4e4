"""Starts on the topics, the state folder and the DataHub that release 0.2 left, recorded in install.v2.jsonl.

That release had merged two stubs and retired one of them, with repair on. One rewrite was undone, and one
reference waits for its table.
"""

from contextlib import suppress

import pytest

from tests.formats.install_v2 import (
    BROKEN,
    BY_KAFKA,
    BY_REST,
    DEALS,
    HEAL,
    LEADS,
    REAL,
    RETIRED,
    TAGGED,
    UNDONE,
    WAITING,
    A,
    B,
    C,
)
from tests.formats.installs import recording, restore
from tests.support.datahub import DataHubModel, on_kafka
from tests.support.metadata import ds
from tests.support.stubs import change_of, feeds, graph
from tests.support.world import eventually

LINES = recording("install.v2.jsonl")


@pytest.fixture
def datahub(world, gms):
    restore(world, LINES)
    clock = gms.model.now
    for line in (line for line in LINES if "entity" in line):
        gms.model.now = lambda line=line: line["system_metadata"]["lastObserved"]
        gms.model.write(line["entity"], line["aspect"], line["value"])
        gms.model.entities[line["entity"]][line["aspect"]] = line["value"], line["system_metadata"]
    gms.model.now = clock
    with on_kafka(gms.model, world) as model:
        yield model


def tables(model):
    return {edge for edge in graph(model) if "schemaField" not in edge[0]}


def is_retired(model):
    return model.aspect(RETIRED, "status")["removed"]


def test_the_service_keeps_every_edge_and_goes_on_from_each_entry(world, gms, datahub):
    before, later = tables(datahub), ds("snowflake:later")
    assert {(A, LEADS), (B, DEALS), (C, DEALS), (BROKEN, UNDONE)} <= before
    world.start(
        heal=HEAL, datahub={"server": gms.url}, repair={"enabled": True, "retire_interval_seconds": 0.3}
    ).ready()
    datahub.ingest(later)
    for write in (*feeds(TAGGED, A, C), *feeds(UNDONE, BROKEN)):
        world.propose(*write, systemMetadata={"runId": "dbt-2", "pipelineName": "dbt"})
    gone = {(B, TAGGED), (B, DEALS), (ds("snowflake:LATER"), WAITING)}
    expected = before - gone | {(later, WAITING)}
    with suppress(AssertionError):
        eventually(lambda: tables(datahub) == expected)
    assert tables(datahub) == expected
    eventually(lambda: datahub.entities[UNDONE]["upstreamLineage"][1]["runId"] == "dbt-2")
    assert ((REAL, UNDONE) in tables(datahub), is_retired(datahub)) == (False, True)


def test_undo_gives_back_what_producers_wrote_before_the_upgrade(world, gms, datahub, streamheal):
    before, config = graph(datahub), world.config(heal=HEAL, datahub={"server": gms.url})
    scan = streamheal("repair", "scan", "--apply", "--config", config)  # the changelog's upgrade step
    assert (scan.exit_code, graph(datahub)) == (0, before)
    world.expire("audit")
    assert streamheal("undo", "--all", "--apply", "--config", config).exit_code == 0
    written = DataHubModel()
    for urn, name, aspect in BY_REST + BY_KAFKA:
        written.write(urn, name, aspect, change_of(aspect))
    assert (graph(datahub), is_retired(datahub)) == (graph(written), False)
    assert datahub.aspect(LEADS, "upstreamLineage") == written.aspect(LEADS, "upstreamLineage")
