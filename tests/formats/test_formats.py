"""The files beside this one are topics as each format version wrote them. They are never rewritten.

Those named `added` hold what version 1 has gained since the first release, which that release passes over.
"""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from streamheal.catalog import Table
from streamheal.catalog.records import CatalogRecord
from streamheal.errors import StreamhealError
from streamheal.formats import Decoder, encode
from streamheal.heal.edits import combine
from streamheal.ledger.audit import Audit
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.migrations import LedgerDecoder
from streamheal.ledger.records import LedgerRecord, subject
from tests.formats import install_v2
from tests.support.datahub import DataHubModel
from tests.support.metadata import VIEW, col, ds, upstreams_of
from tests.support.patching import REAL as ORDERS
from tests.support.patching import STUB, broken, real

HERE = Path(__file__).parent
KINDS = {"catalog": CatalogRecord, "ledger": LedgerRecord, "audit": Audit}
REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")


def topic(name, version="v1"):
    lines = map(json.loads, (HERE / f"{name}.{version}.jsonl").read_text().splitlines())
    return [(line["key"].encode(), json.dumps(line["value"]).encode()) for line in lines]


@pytest.mark.parametrize("name", KINDS)
def test_version_1_fits_its_schema_and_is_read_whole(name):
    schema = json.loads((HERE.parent.parent / f"schemas/{name}.v1.json").read_text())
    for key, value in topic(name):
        jsonschema.validate(json.loads(value), schema)
        if not key.startswith(b"origin|") and name != "ledger":  # its older records are migrated
            assert json.loads(encode(Decoder(KINDS[name], name)(value))) == json.loads(value)


def test_a_catalog_of_version_1_gives_its_table():
    table = Table()
    table.apply(filter(None, (Decoder(CatalogRecord, "catalog")(value) for _, value in topic("catalog"))))
    entry = table.find(REAL)
    assert (entry.complete, [(each.urn, each.columns) for each in entry.datasets]) == (
        True,
        [(REAL, ("Id",))],
    )


def test_a_ledger_of_version_1_gives_the_original_spelling():
    ledger, about = Ledger(), subject(VIEW, "upstreamLineage")
    ledger.apply(topic("ledger"))
    stored = ledger.stored(about)
    assert upstreams_of(stored.written().aspect)[0] == BROKEN
    assert (list(ledger.dependents(REAL)), ledger.undone(about)) == ([about], {(ds("s3:A"), ds("s3:a"))})
    assert ledger.writes(about)[0].edit.added.rewrites[0].before == BROKEN


def test_a_newer_format_stops_the_reader_and_a_foreign_record_does_not():
    decode = Decoder(CatalogRecord, "catalog")
    assert [decode(value) for value in (b"junk", b"{}", b'{"kind":"fact","v":1}')] == [None] * 3
    with pytest.raises(StreamhealError, match="format version 4"):
        decode(b'{"kind":"fact","v":4}')


@pytest.mark.parametrize(
    ("name", "version", "schema"),
    [*((name, "v1.added", "v1") for name in KINDS), ("ledger", "v2", "v2"), ("ledger", "v1", "v2")],
)
def test_later_records_fit_their_schemas_and_are_read_whole(name, version, schema):
    schema = json.loads((HERE.parent.parent / f"schemas/{name}.{schema}.json").read_text())
    for key, value in topic(name, version):
        jsonschema.validate(json.loads(value), schema)
        if not key.startswith(b"origin|") and name != "ledger":  # its older records are migrated
            assert json.loads(encode(Decoder(KINDS[name], name)(value))) == json.loads(value)


def test_a_ledger_of_version_2_adds_up_its_series():
    ledger, about = Ledger(), subject(ORDERS, "upstreamLineage")
    ledger.apply(topic("ledger", "v2"))
    carried = combine(write.edit for write in ledger.writes(about)).added.carried
    assert {(each.stub, each.slot[2]) for each in carried} >= {(STUB, real(n)) for n in (1, 2)}
    assert [upstreams_of(each.aspect) for each in ledger.carried_to(about)] == [[broken(1), broken(2)]]
    assert (ledger.deleted(VIEW).time, ledger.retention_since) == (1_800_000_001_000, 1_800_000_000_000)
    stored = ledger.stored(subject(ds("looker:other"), "upstreamLineage"))
    assert upstreams_of(stored.written().aspect) == [broken(0)]


@pytest.mark.parametrize("version", ["v1", "v1.added", "v2"])
def test_each_older_ledger_record_is_migrated_with_every_urn_that_it_names(version):
    schema = json.loads((HERE.parent.parent / "schemas/ledger.v3.json").read_text())
    records = dict(topic("ledger", version))
    for key, value in records.items():
        if not key.startswith(b"origin|"):
            migrated = encode(LedgerDecoder(LedgerRecord, "ledger")(value))
            jsonschema.validate(json.loads(migrated), schema)
            kept = {**json.loads(value), "removed": None}
            for write in kept.get("writes", ()):
                write["edit"].pop("dropped", None)  # DataHub no longer has these edges
            assert urns_in(json.dumps(kept)) <= urns_in(migrated.decode()), key


def urns_in(text):
    return set(re.findall(r'urn:li:[^"]+', text))


def test_what_the_relay_of_0_2_kept_of_a_patched_column_edge_becomes_an_entry_that_gms_accepts():
    entry = {
        "transformOperation": "NONE",
        "query": "NONE",
        "downstreams": [col(STUB, "a")],
        "upstreams": [col(REAL, "a")],
    }
    lineage = {
        "stub": STUB,
        "aspect_name": "upstreamLineage",
        "target": ORDERS,
        "pipeline": None,
        "run": None,
    }
    lineage["aspect"] = {"upstreams": [], "fineGrainedLineages": [entry]}
    record = LedgerDecoder(LedgerRecord, "ledger")(
        json.dumps({"kind": "carried", "v": 2, "lineage": lineage}).encode()
    )
    aspect = json.loads(encode(record.lineage.aspect))
    assert aspect["fineGrainedLineages"][0]["upstreams"] == entry["upstreams"]
    assert DataHubModel().write(STUB, "upstreamLineage", aspect)


@pytest.mark.parametrize(
    ("name", "version"), [("ledger", "v3"), ("audit", "v1.withdrawn"), ("catalog", "v1.detailed")]
)
def test_what_release_0_3_writes_fits_its_schema_and_is_read_whole(name, version):
    schema = json.loads((HERE.parent.parent / f"schemas/{name}.{version[:2]}.json").read_text())
    records = [value for key, value in topic(name, version) if not key.startswith(b"origin|")]
    assert records
    for value in records:
        jsonschema.validate(json.loads(value), schema)
        assert json.loads(encode(Decoder(KINDS[name], name)(value))) == json.loads(value)


def test_a_ledger_of_version_3_gives_what_producers_wrote_and_who_owns_each_edge():
    ledger, about = Ledger(), subject(install_v2.DEALS, "upstreamLineage")
    ledger.apply(topic("ledger", "v3"))
    carried = ledger.stored(about).provenance.carried
    assert {(each.stub, each.slot[2]) for each in carried if each.slot[0] == "upstreams"} == {
        (install_v2.TAGGED, upstream) for upstream in (install_v2.A, install_v2.B, install_v2.C)
    }
    assert [each.entity for each in ledger.carried_to(about)] == [install_v2.TAGGED]
    assert [ledger.merge(stub).retired for stub in (install_v2.RETIRED, install_v2.TAGGED)] == [True, False]
    assert upstreams_of(ledger.stored(subject(VIEW, "upstreamLineage")).written().aspect) == [BROKEN]
    assert (BROKEN, REAL) in ledger.undone(subject(install_v2.UNDONE, "upstreamLineage"))
