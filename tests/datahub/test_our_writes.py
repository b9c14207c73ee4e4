"""Whatever streamheal writes, the Java libraries of GMS accept."""

import json
import random
from pathlib import Path

import pytest

from streamheal.ledger.records import subject
from streamheal.lineage.locations import LOCATIONS
from streamheal.lineage.references import references
from streamheal.names.urns import DATASET_PREFIX
from streamheal.wire.aspects import dump_aspect
from tests.repair.rig import Rig
from tests.support import metadata, patch_cases
from tests.support.aspect_schema import InvalidError
from tests.support.datahub import DataHubModel
from tests.support.metadata import healer_of
from tests.support.patch_cases import ENTITIES, TABLES, VIEW
from tests.support.stubs import change_of, tangle

EXAMPLES = Path(__file__).parents[2] / "examples"


def load(model, path):
    """Raises InvalidError at the first proposal that GMS would refuse. Gives their number."""
    items = json.loads(path.read_text())
    for item in items:
        write = item["entityUrn"], item["aspectName"], item["aspect"]["json"], item["changeType"]
        assert model.write(*write, item.get("systemMetadata"), item.get("headers"))
    return len(items)


@pytest.mark.parametrize(
    ("command", "catalog"),
    [
        (["heal", EXAMPLES / "bi.json"], "warehouse.json"),
        (["import", EXAMPLES / "lineage.csv"], "warehouse.json"),
        (["openlineage", EXAMPLES / "events.jsonl"], "shop.json"),
        (["columns", "infer"], "shop.json"),
    ],
)
def test_each_command_writes_what_datahub_accepts(java, streamheal, tmp_path, command, catalog):
    model, out = DataHubModel(java), tmp_path / "out.json"
    load(model, EXAMPLES / catalog)
    assert streamheal(*command, "--catalog", EXAMPLES / catalog, "-o", out).exit_code == 0
    assert load(model, out)


def test_real_openlineage_events_give_what_datahub_accepts(java, streamheal, corpus, tmp_path):
    events, out = sorted((corpus / "openlineage").rglob("*.json")), tmp_path / "out.json"
    streamheal("openlineage", *events, "--catalog", EXAMPLES / "shop.json", "-o", out)
    assert load(DataHubModel(java), out) > 100


def test_real_connector_output_is_still_accepted_once_healed_and_stamped(java, corpus):
    healed = 0
    for path in sorted((corpus / "datahub").rglob("*.json")):
        for item in json.loads(path.read_text()):
            name, aspect = item.get("aspectName"), item.get("aspect", {}).get("json")
            if name not in LOCATIONS or item["changeType"] != "UPSERT":
                continue
            datasets = [urn for _, _, urn in references(name, aspect) if urn.startswith(DATASET_PREFIX)]
            parts = [urn.split(",") for urn in datasets if urn.count(",") == 2]
            healer = healer_of([f"{platform},{table.swapcase()},{env}" for platform, table, env in parts])
            try:
                java.check_aspect(name, aspect)
            except InvalidError:
                continue
            result = healer.heal(item["entityUrn"], name, aspect)
            java.check_aspect(name, result.aspect)
            healed += bool(result.rewrites)
    assert healed > 100


@pytest.mark.parametrize("name", ENTITIES)
def test_repairs_and_their_undoing_are_accepted(java, name):
    undone, entity = 0, ENTITIES[name]
    for seed in range(15):
        rng, rig = random.Random(seed), Rig(java=java, heal={"stamp_match_type": True, "downstream": True})
        for _ in range(6):
            try:
                rig.write(patch_cases.patch(rng, name), entity, name=name)
            except InvalidError:
                continue
        rig.gms.ingest(TABLES[0], "id")
        rig.gms.ingest(VIEW, "out")
        rig.settle()
        assert not rig.gms.invalid
        stored = rig.ledger.stored(subject(entity, name))
        if stored and stored.provenance:
            undone += rig.gms.write(entity, name, json.loads(dump_aspect(stored.written().aspect)))
    assert undone > 5


MERGE = {"stubs": "merge", "patches": "heal", "rewrites": [{"match": r"^s\.", "replace": "db.s."}]}


def estate_with_stubs(seed):
    """Its writes in any order, and a sibling of one stub."""
    rng = random.Random(seed)
    writes, meant = tangle(rng)
    writes.append((rng.choice(list(meant)), "siblings", {"siblings": [VIEW], "primary": True}))
    return rng.sample(writes, len(writes))


def carried_in(model):
    """Whether a dataset has a carried upstream, and how many have siblings."""
    aspects = model.entities.values()
    return any("carriedFrom" in str(each) for each in aspects), sum("siblings" in each for each in aspects)


@pytest.mark.parametrize("seed", range(5))
def test_the_patches_that_carry_a_stubs_edges_are_accepted(java, streamheal, tmp_path, seed):
    given, config, out, model = (
        tmp_path / "in.json",
        tmp_path / "c.yaml",
        tmp_path / "out.json",
        DataHubModel(java),
    )
    given.write_text(
        json.dumps([metadata.item(*write, change_of(write[2])) for write in estate_with_stubs(seed)])
    )
    config.write_text(json.dumps({"heal": {**MERGE, "stamp_match_type": True}}))
    assert streamheal("heal", given, "--catalog", given, "--config", config, "-o", out).exit_code == 0
    load(model, out)
    assert carried_in(model) == (True, 2)


@pytest.mark.parametrize("seed", range(5))
def test_the_repairs_that_carry_a_stubs_edges_are_accepted(java, seed):
    rig = Rig(java=java, heal={**MERGE, "stamp_match_type": True})
    rig.by_rest = rig.gms.batch_consumer = True
    for urn, name, aspect in estate_with_stubs(seed):
        rig.write(aspect, urn, name=name)
    rig.settle(1000)
    assert not rig.gms.invalid
    assert carried_in(rig.gms) == (True, 2)
