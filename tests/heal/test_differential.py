"""streamheal against acryl-datahub's own processor, less the differences in docs/reference/semantics.md."""

import json
import random
import re
from collections import Counter

import pytest
from datahub.metadata.urns import DatasetUrn, SchemaFieldUrn
from datahub.utilities.urns.error import InvalidUrnError
from datahub.utilities.urns.field_paths import get_simple_field_path_from_v2_field_path as plain

from streamheal.wire.catalog_files import load_catalog
from streamheal.wire.files import read_metadata
from tests.support import generate
from tests.support.metadata import JOB, healer_of
from tests.support.oracle import ASPECTS, Oracle, canonical

LISTS = {
    "upstreams": "dataset",
    "inputs": "string",
    **dict.fromkeys(["inputDatasets", "datasets"]),
    **dict.fromkeys(["inputDatasetEdges", "inputEdges", "datasetEdges"], "destinationUrn"),
}
SAYS = ("type", "query", "properties", "sourceUrn")


def one_edge_each(given, healed, member):
    """DataHub keeps both of two references that heal to one URN, even where they say the same."""
    urn = lambda entry: entry[member] if member else entry  # noqa: E731
    said = lambda entry: (urn(entry), *(repr(entry.get(name)) for name in SAYS if member))  # noqa: E731
    taken = {said(new) for old, new in zip(given, healed, strict=True) if urn(old) == urn(new)}
    kept = []
    for old, new in zip(given, healed, strict=True):
        if urn(old) == urn(new) or said(new) not in taken:
            kept.append(new)
            taken.add(said(new))
    return kept


def column_is_special(urn, catalog):
    """Whether a listed difference applies: v2 notation, or a column that is nested, doubled or absent."""
    try:
        field = SchemaFieldUrn.from_string(urn)
    except InvalidUrnError:
        return False
    schemas = [
        columns for stored, columns in catalog.items() if stored.lower() == field.parent.lower() and columns
    ]
    matches = [[c for c in columns if plain(c).lower() == field.field_path.lower()] for columns in schemas]
    return "." in field.field_path or any(len(set(map(plain, found))) != 1 for found in matches)


def loops(aspect):
    """The columns that feed themselves."""
    entries = enumerate(aspect.get("fineGrainedLineages", ()))
    return {(n, urn) for n, e in entries for urn in e.get("upstreams", ()) if urn in e.get("downstreams", ())}


def compare(oracle, healer, catalog, entity, name, aspect):
    """Asserts agreement, and returns the verdicts that were compared."""
    given = canonical(name, aspect)
    given.pop("inputDatasetFields", None)
    if "fineGrainedLineages" in given:
        given["fineGrainedLineages"] = [
            entry
            for entry in given["fineGrainedLineages"]
            if not any(column_is_special(urn, catalog) for urn in entry.get("upstreams", []))
        ]
    expected = oracle.heal(entity, name, given)
    if json.dumps(expected).count(entity) > json.dumps(given).count(entity) or loops(expected) - loops(given):
        return []  # DataHub made a self-loop
    for field, member in LISTS.items():
        if field in given:
            expected[field] = one_edge_each(given[field], expected[field], member)
    for old, new in zip(
        given.get("fineGrainedLineages", []), expected.get("fineGrainedLineages", []), strict=True
    ):
        if "upstreams" in old:
            new["upstreams"] = one_edge_each(old["upstreams"], new["upstreams"], None)
    healed = healer.heal(entity, name, given)
    assert healed.aspect == expected
    return [(resolution.column, resolution.verdict) for resolution in healed.resolutions]


@pytest.mark.parametrize("platforms", [(), ("snowflake",)])
def test_generated_catalogs_get_datahubs_answers(platforms):
    seen = Counter()
    for seed in range(120):
        rng = random.Random(seed)
        catalog = generate.catalog(rng)
        oracle = Oracle(catalog, platforms)
        healer = healer_of(
            catalog, same_platform=True, upstream_platforms=[{"platform": p} for p in platforms]
        )
        for _ in range(12):
            seen.update(compare(oracle, healer, catalog, *generate.aspect(rng)))
    assert len(seen) == 8, "each verdict and none, for tables and for columns"
    assert min(seen.values()) > 10


def test_a_job_that_reads_what_it_writes_gets_datahubs_answer():
    healed_to_its_output = 0
    for seed in range(60):
        rng = random.Random(seed)
        catalog = generate.catalog(rng)
        oracle, healer = Oracle(catalog), healer_of(catalog)
        for table in catalog:
            spelled = damage(rng, table)
            job = {"inputDatasets": [spelled], "outputDatasets": [table]}
            if compare(oracle, healer, catalog, JOB, "dataJobInputOutput", job) == [(False, "NORMALIZED")]:
                healed = healer.heal(JOB, "dataJobInputOutput", job).aspect
                healed_to_its_output += healed["inputDatasets"] == [table]
    assert healed_to_its_output > 50


def corpus_cases(corpus):
    """Each file with its own datasets as the catalog."""
    for path in sorted(corpus.glob("datahub/*/*.json")):
        table = load_catalog([path])
        catalog = {dataset.urn: dataset.columns for dataset in table.datasets() if dataset.live}
        proposals = [p for item in read_metadata(path) for p in item.proposals if p.change_type == "UPSERT"]
        yield healer_of(table, same_platform=True), catalog, proposals


def damage(rng, aspect):
    """Recases dataset names and plain column names, wherever they stand."""
    recase = lambda match: match[1] + generate.recase(rng, match[2])  # noqa: E731
    text = re.sub(r"(dataPlatform:[\w-]+,)([\w./ -]+)(?=,)", recase, json.dumps(aspect))
    return json.loads(re.sub(r"([A-Z]\),)(\w+)(?=\))", recase, text))


def test_the_damaged_corpus_gets_datahubs_answers(corpus):
    rng, seen = random.Random(1), Counter()
    for healer, catalog, proposals in corpus_cases(corpus):
        oracle = Oracle(catalog)
        for proposal in proposals:
            if proposal.aspect_name in ASPECTS:
                aspect = damage(rng, proposal.aspect)
                seen.update(compare(oracle, healer, catalog, proposal.entity, proposal.aspect_name, aspect))
    assert seen[False, "NORMALIZED"] > 100
    assert seen[True, "NORMALIZED"] > 500


def test_in_the_undamaged_corpus_only_what_is_truly_miscased_is_rewritten(corpus):
    examined = 0
    for healer, catalog, proposals in corpus_cases(corpus):
        for proposal in proposals:
            healed = healer.heal(proposal.entity, proposal.aspect_name, proposal.aspect)
            examined += len(healed.resolutions)
            for rewrite in healed.rewrites:
                assert rewrite.before.lower() == rewrite.after.lower()
                assert not is_real(rewrite.before, catalog)
                assert is_real(rewrite.after, catalog)
    assert examined > 2000


def is_real(urn, catalog):
    if urn.startswith("urn:li:dataset:"):
        return str(DatasetUrn.from_string(urn)) in catalog
    field = SchemaFieldUrn.from_string(urn)
    columns = catalog.get(field.parent)
    return columns is not None and (not columns or plain(field.field_path) in map(plain, columns))
