"""Metadata files in Avro's JSON encoding, which wraps each optional member in the name of its type."""

import io
import json
from pathlib import Path

import datahub.metadata
import fastavro
import pytest
from datahub.ingestion.source.file import read_metadata_file
from datahub.metadata import schema_classes as model

from streamheal.wire.avro_unions import MAPS, REAL_UNIONS
from streamheal.wire.files import read_proposals
from tests.support.metadata import JOB, col, ds, item, write_catalog

WRONG, RIGHT = ds("hive:T"), ds("hive:t")
CHART = "urn:li:chart:(looker,1)"
MODEL = Path(datahub.metadata.__path__[0])


def avro_json(record):
    """As Avro's own JSON encoder writes a record of DataHub's SDK."""
    out = io.StringIO()
    fastavro.json_writer(out, record.RECORD_SCHEMA.to_json(), [record.to_obj(tuples=True)])
    return json.loads(out.getvalue())


def chart(table):
    stamp = model.AuditStampClass(0, "urn:li:corpuser:a")
    stamps = model.ChangeAuditStampsClass(stamp, stamp, deleted=stamp)
    return model.ChartInfoClass("t", "", stamps, {"string": "kept"}, "http://x", inputs=[table])


def job(table):
    columns = model.FineGrainedLineageClass(
        "FIELD_SET", "FIELD", [col(table, "id")], [col("hive:out", "id")], "COPY", query="urn:li:query:q"
    )
    edge = model.EdgeClass(table, properties={"array": "kept"})
    return model.DataJobInputOutputClass([], [], inputDatasetEdges=[edge], fineGrainedLineages=[columns])


@pytest.fixture
def heal(streamheal, tmp_path):
    def heal(given):
        (tmp_path / "in.json").write_text(json.dumps([given]))
        catalog = write_catalog(tmp_path / "catalog.json", {RIGHT: ["id"]})
        result = streamheal("heal", tmp_path / "in.json", "--catalog", catalog, "-o", tmp_path / "out.json")
        assert "unreadable: 0" in result.stderr
        return tmp_path / "out.json"

    return heal


def test_a_snapshot_with_wrapped_members_is_healed(heal):
    given = avro_json(model.MetadataChangeEventClass(model.ChartSnapshotClass(CHART, [chart(WRONG)])))
    assert '"inputs": {"array": [{"string": ' in json.dumps(given)
    (healed,) = read_metadata_file(heal(given))
    assert healed.proposedSnapshot.aspects == [chart(RIGHT)]


@pytest.mark.parametrize(("urn", "aspect"), [(CHART, chart), (JOB, job)])
def test_a_proposal_with_wrapped_members_is_healed(heal, urn, aspect):
    (healed,) = read_metadata_file(heal(item(urn, aspect(WRONG).ASPECT_NAME, avro_json(aspect(WRONG)))))
    text = json.dumps(healed.aspect.to_obj()).replace(f'"originalUrn": "{WRONG}"', "")
    assert (RIGHT in text, WRONG in text, '"kept"' in text) == (True, False, True)


def test_an_aspect_with_nothing_to_heal_keeps_its_spelling(heal):
    given = item(CHART, "chartInfo", avro_json(chart(RIGHT)))
    assert json.loads(heal(given).read_text()) == [given]


def test_the_members_of_the_proposal_itself_may_be_wrapped(tmp_path):
    proposal = model.MetadataChangeProposalClass(
        "dataset",
        "UPSERT",
        entityUrn=RIGHT,
        aspectName="status",
        aspect=model.GenericAspectClass(b'{"removed": true}', "application/json"),
        systemMetadata=model.SystemMetadataClass(runId="r", pipelineName="p"),
    )
    (tmp_path / "in.json").write_text(json.dumps([avro_json(proposal)]))
    (read,) = read_proposals([tmp_path / "in.json"])
    assert (read.entity, read.aspect_name, read.aspect) == (RIGHT, "status", {"removed": True})
    assert (read.system_metadata["runId"], read.system_metadata["pipelineName"]) == ("r", "p")


def test_the_unions_and_maps_are_those_of_datahubs_model():
    unions, maps = set(), set()

    def note(field):
        if "name" in field and "type" in field and field["type"] not in ("record", "enum", "fixed"):
            is_union = isinstance(field["type"], list)
            types = [each for each in field["type"] if each != "null"] if is_union else [field["type"]]
            if is_union and (len(types) > 1 or "null" not in field["type"]):
                unions.add(field["name"])
            if any(isinstance(each, dict) and each["type"] == "map" for each in types):
                maps.add(field["name"])
        return field

    json.loads((MODEL / "schema.avsc").read_text(), object_hook=note)
    assert (unions, maps) == (REAL_UNIONS, MAPS)
