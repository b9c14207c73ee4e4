"""A plan gives the same graph through the running service as through `heal`, and undo gives the old one."""

import json
import random
import time

import pytest
from datahub.emitter.mcp_builder import mcps_from_mce
from datahub.metadata.schema_classes import MetadataChangeEventClass

from tests.support import avro
from tests.support.datahub import DataHubModel, on_kafka
from tests.support.estates import make_estate
from tests.support.stubs import graph
from tests.support.world import PATIENCE, eventually


def records_of(*paths):
    """As DataHub's Kafka sink would send the files."""
    for item in (item for path in paths for item in json.loads(path.read_text())):
        if "proposedSnapshot" in item:
            proposals = [
                each.to_obj(simplified_structure=True)
                for each in mcps_from_mce(MetadataChangeEventClass.from_obj(item))
            ]
        for each in proposals if "proposedSnapshot" in item else [item]:
            aspect = (
                each["aspect"]["json"] if "json" in each["aspect"] else json.loads(each["aspect"]["value"])
            )
            urn, metadata = each["entityUrn"], each.get("systemMetadata")
            yield (
                urn,
                avro.record(urn, each["aspectName"], aspect, each["changeType"], systemMetadata=metadata),
            )


def graph_of(*paths):
    model = DataHubModel()
    for _, record in records_of(*paths):
        model.consume(record)
    assert not model.invalid
    return graph(model)


def settles_at(model, expected):
    deadline = time.monotonic() + PATIENCE
    while graph(model) != expected and time.monotonic() < deadline:
        time.sleep(0.2)
    assert (graph(model) - expected, expected - graph(model)) == (set(), set())


@pytest.fixture
def files(request, tmp_path):
    if request.param == "retail":
        return sorted((request.getfixturevalue("corpus") / "estate").glob("[0-9]*.json"))
    written = {
        tmp_path / f"{n}.json": items for n, items in enumerate(make_estate(request.param).files.values())
    }
    for path, items in written.items():
        path.write_text(json.dumps(items))
    return list(written)


@pytest.mark.parametrize(
    ("files", "inline", "order"),
    [("retail", False, "shuffled"), (1, True, "reversed")],
    indirect=["files"],
)
def test_the_service_mends_what_heal_does_in_any_order_and_undo_takes_it_back(
    world, gms, streamheal, tmp_path, files, inline, order
):
    files = files[::-1] if order == "reversed" else random.Random(1).sample(files, len(files))
    catalog = [word for path in files for word in ("--catalog", path)]
    heal = json.loads(streamheal("plan", "--json", *catalog).stdout)["settings"]["heal"]
    settings = {"heal": heal, "datahub": {"server": gms.url}, "relay": {"enabled": inline}}
    settings["repair"] = {"enabled": True, "writes_per_second": 1000, "max_backoff_seconds": 1}
    config = "--config", world.config(**settings)
    assert streamheal("heal", *files, *catalog, *config, "-o", tmp_path / "healed.json").exit_code == 0
    written, whole, records = graph_of(*files), graph_of(tmp_path / "healed.json"), list(records_of(*files))
    assert len(whole - written) > 10

    with on_kafka(gms.model, world) as datahub:
        # To wait for the broker after each of thousands of events would take most of the time.
        datahub.on_event = lambda urn, record, timestamp: world.producer.produce(
            world.topics["changelog"], record, urn, timestamp=timestamp
        )
        world.start(**settings).ready()
        for run in range(2):
            last = f"urn:li:corpuser:run-{run}"
            ends = [
                (f"{last}-{n}", avro.record(f"{last}-{n}", "status", {"removed": False})) for n in range(8)
            ]
            world.send_all(records + ends, "input" if inline else "output")
            eventually(lambda ends=ends: all(urn in datahub.entities for urn, _ in ends))  # on each partition
            settles_at(datahub, whole)
        assert streamheal("undo", "--since", "1h", "--apply", *config).exit_code == 0
        settles_at(datahub, written)
