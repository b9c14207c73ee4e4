"""Every place where DataHub's model names a dataset or a column is healed, or is left alone for a reason."""

import json
import re
from pathlib import Path

import datahub.metadata
from datahub.metadata.schema_classes import ASPECT_CLASSES

from streamheal.lineage.edges import operations_of
from streamheal.lineage.locations import LOCATIONS, ORIGINAL_URN, without_property
from streamheal.names.rules import RULES
from streamheal.names.urns import parse_field
from streamheal.wire.files import read_metadata
from tests.support.metadata import write_catalog

DOCS = (Path(__file__).parents[2] / "docs/reference/semantics.md").read_text()
LEFT_ALONE = {
    path: why
    for paths, why in re.findall(
        r"^\| (`.*`) \| (.+) \|$", DOCS.split("| Left alone |")[1].split("\n\n")[0], re.M
    )
    for path in re.findall(r"`(.+?)`", paths)
}
"""As the docs list them, each with its reason."""
HEALED = {
    ".".join(filter(None, (name, each.path, each.member)))
    for name, row in LOCATIONS.items()
    for each in row
    if not each.entities
}


def is_under(path, prefix):
    return f"{path}.".startswith(f"{prefix}.")


def is_left_alone(path):
    return any(is_under(path, prefix) for prefix in LEFT_ALONE)


def relationships(kind, path, records, above=()):
    """The paths below an Avro type that may hold the URN of a dataset or a column."""
    if isinstance(kind, str):
        kind = records.get(kind.rpartition(".")[2], {"type": kind})
    if isinstance(kind, list):
        for branch in kind:
            yield from relationships(branch, path, records, above)
    elif kind["type"] in ("array", "map"):
        yield from relationships(kind.get("items") or kind["values"], path, records, above)
    elif kind["type"] == "record" and kind["name"] not in above:
        records[kind["name"]] = kind
        for field in kind["fields"]:
            here, declared = f"{path}.{field['name']}", field.get("Relationship", {})
            if field.get("Urn") in ("DatasetUrn", "SchemaFieldUrn"):
                yield here
            for below, each in ({"": declared} if "name" in declared else declared).items():
                if {"dataset", "schemaField"} & set(each.get("entityTypes", ())):
                    yield ".".join([here, *(step for step in below.split("/") if step not in ("", "*"))])
            yield from relationships(field["type"], here, records, (*above, kind["name"]))


def datahubs_relationships():
    folder = Path(datahub.metadata.__file__).with_name("schemas")
    for aspect in ASPECT_CLASSES:
        schema = json.loads((folder / f"{aspect.RECORD_SCHEMA.name}.avsc").read_text())
        yield from relationships(schema, aspect.ASPECT_NAME, {})


def test_each_relationship_to_a_dataset_or_a_column_is_healed_or_left_alone_for_a_reason():
    found = set(datahubs_relationships())
    assert {"upstreamLineage.upstreams.dataset", "chartInfo.inputs.string"} <= found
    assert sorted(path for path in found - HEALED if not is_left_alone(path)) == []
    assert [path for path in HEALED if is_left_alone(path)] == []


_NAME = re.compile(r"(urn:li:dataset:\(urn:li:dataPlatform:[^,]+,)([^,]+)")


def miscased(value, path, entity):
    """With the case of each dataset's name swapped, but for those that are left alone."""
    if isinstance(value, dict):
        return {name: miscased(each, f"{path}.{name}", entity) for name, each in value.items()}
    if isinstance(value, list):
        return [miscased(each, path, entity) for each in value]
    if (path, value) == ("upstreamLineage.upstreams.dataset", entity):
        return value  # no rule makes a table its own upstream
    if isinstance(value, str) and not is_left_alone(path):
        return _NAME.sub(lambda found: found[1] + found[2].swapcase(), value)
    return value


def texts(value):
    """Each string of an aspect, and each step of a patch's paths."""
    if isinstance(value, str):
        yield from (
            [step.replace("~1", "/") for step in value.split("/")] if value.startswith("/") else [value]
        )
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts(each)


def test_with_everything_on_real_connector_output_that_is_miscased_is_restored_whole(
    corpus, streamheal, tmp_path
):
    everything = {"same_platform": True, "downstream": True, "related": True, "patches": "heal"}
    settings = {"heal": {**everything, "stubs": "merge", "rules": list(RULES)}}
    (tmp_path / "settings.yaml").write_text(json.dumps(settings))
    wrong, broken = [], 0
    for path in sorted((corpus / "datahub").rglob("*.json")):
        items = list(read_metadata(path))
        right = [each for item in items for each in item.proposals]
        # The other connectors' datasets that it names are in the catalog too.
        named = {text for each in right for text in texts(each.aspect)}
        tables = {(parse_field(text) or [text])[0] for text in named}
        write_catalog(tmp_path / "catalog.json", [urn for urn in tables if urn.startswith("urn:li:dataset:")])
        for item in items:
            for index, each in enumerate(item.proposals):
                item.replace_aspect(index, damaged := miscased(each.aspect, each.aspect_name, each.entity))
                broken += sum(a != b for a, b in zip(texts(damaged), texts(each.aspect), strict=True))
        (tmp_path / "in.json").write_text(json.dumps([item.json for item in items]))
        options = "--catalog", tmp_path / "catalog.json", "--config", tmp_path / "settings.yaml"
        result = streamheal("heal", tmp_path / "in.json", *options, "-o", tmp_path / "out.json")
        assert result.exit_code == 0, result.stderr
        healed = [each for item in read_metadata(tmp_path / "out.json") for each in item.proposals]
        wrong += [
            (was.place, was.aspect_name, essence(was), essence(now))
            for was, now in zip(right, healed, strict=True)
            if essence(was) != essence(now)
        ]
    assert broken > 5000
    assert wrong == []


def essence(proposal):
    """Without original URNs, repeats of one entry, and the removes that clear a broken spelling."""

    def once(value):
        if isinstance(value, dict):
            return {name: once(each) for name, each in without_property(value, ORIGINAL_URN).items()}
        if isinstance(value, list):
            return list({json.dumps(each): each for each in map(once, value)}.values())
        return value

    if proposal.is_patch:
        return once([each for each in operations_of(proposal.aspect) if each["op"] != "remove"])
    return once(proposal.aspect)
