import pytest
from datahub.specific.dataproduct import DataProductPatchBuilder

from streamheal.heal.origins import Origins
from streamheal.heal.patches import heal_patch
from streamheal.ledger.records import subject
from streamheal.lineage.locations import RELATED
from streamheal.lineage.proposal import Proposal
from streamheal.lineage.references import references
from tests.repair.rig import Rig
from tests.support.datahub import DataHubModel
from tests.support.metadata import ds, healer_of
from tests.support.patches import built
from tests.support.related import ENTITIES, OWNER, foreign_key, keyed_schema, related_aspects

REAL, MISCASED = ds("mssql:Db.s.T"), ds("mssql:db.s.t")
SCHEMA = "schemaMetadata"


@pytest.mark.parametrize("relayed", [False, True])
@pytest.mark.parametrize("name", sorted(RELATED))
def test_a_related_reference_follows_its_dataset_is_audited_and_can_be_undone(name, relayed):
    rig, entity, given = Rig(heal={"related": True}), ENTITIES[name], related_aspects(MISCASED, "id")[name]
    if relayed:
        rig.gms.ingest(REAL, "Id")
        rig.materialize()
    rig.write(given, entity, name=name, relayed=relayed)
    rig.settle()
    rig.gms.ingest(REAL, "Id")
    rig.settle()
    assert rig.gms.aspect(entity, name) == related_aspects(REAL, "Id")[name]
    assert relayed != ((MISCASED, REAL) in [(each.before, each.after) for each in rig.audited])

    stored = rig.ledger.stored(subject(entity, name))
    assert stored.written().aspect == given

    rig.gms.write(REAL, "status", {"removed": True})
    rig.settle(600)
    assert rig.gms.aspect(entity, name) == given


def test_the_ledger_holds_a_schema_only_while_it_has_a_foreign_key():
    rig, about = Rig(heal={"related": True}), subject(OWNER, SCHEMA)
    rig.write(keyed_schema(), OWNER, name=SCHEMA)
    rig.settle()
    assert rig.ledger_topic == {}

    rig.write(keyed_schema(foreign_key(MISCASED, "id")), OWNER, name=SCHEMA)
    rig.settle()
    assert rig.ledger.stored(about).waiting

    rig.write(keyed_schema(), OWNER, name=SCHEMA)
    rig.gms.ingest(REAL, "Id")
    rig.settle()
    assert (rig.ledger.stored(about).aspect, rig.sent) == (None, [])


def test_a_scan_heals_foreign_keys_and_assertions_and_undo_takes_them_back(world, gms, streamheal):
    names, config = (
        (SCHEMA, "assertionInfo"),
        world.config(datahub={"server": gms.url}, heal={"related": True}),
    )
    given, healed = related_aspects(MISCASED, "id"), related_aspects(REAL, "Id")
    world.create("output")
    gms.model.ingest(REAL, "Id")
    for name in names:
        gms.model.write(ENTITIES[name], name, given[name], system_metadata={"runId": "r", "lastObserved": 5})
    for command, expected in (("repair", "scan"), healed), (("undo", "--rule", "case"), given):
        result = streamheal(*command, "--apply", "--config", config)
        assert result.exit_code == 0, result.output
        assert [gms.model.aspect(ENTITIES[name], name) for name in names] == [
            expected[name] for name in names
        ]
    assert not any(REAL.encode() in each.key() for each in world.read("ledger"))


def generic(field, member):
    def patch(op):
        step = {"op": op, "path": f"/{field}/{MISCASED}", "value": {member: MISCASED}}
        return {"arrayPrimaryKeys": {field: [member]}, "patch": [step]}

    return patch("add"), patch("remove")


PRODUCT = ENTITIES["dataProductProperties"]
PATCHES = {
    "dataProductProperties": (
        built(DataProductPatchBuilder(PRODUCT).add_asset(MISCASED)),
        built(DataProductPatchBuilder(PRODUCT).remove_asset(MISCASED)),
    ),
    "querySubjects": generic("subjects", "entity"),
}


@pytest.mark.parametrize("name", PATCHES)
def test_datahub_accepts_a_healed_patch_and_its_remove_finds_the_healed_reference(name):
    gms, origins, about = DataHubModel(), Origins(), (ENTITIES[name], name)
    healer = healer_of([REAL], related=True, patches="heal")
    for patch, expected in zip(PATCHES[name], ([REAL], []), strict=True):
        gms.write(*about, heal_patch(healer, Proposal(*about, patch), origins, "all").healed.aspect, "PATCH")
        assert [urn for _, _, urn in references(name, gms.aspect(*about))] == expected
