import copy
import random

import pytest

from streamheal.names.urns import parse_field
from tests.support import generate
from tests.support.metadata import healer_of

UPSTREAM_LISTS = {"upstreams", "inputs", "inputEdges", "datasets", "datasetEdges"}
UPSTREAM_LISTS |= {"inputDatasets", "inputDatasetEdges", "inputDatasetFields"}
MEMBERS = ("dataset", "destinationUrn", "string")


def cases(**settings):
    for seed in range(200):
        rng = random.Random(seed)
        catalog = generate.catalog(rng, tricky=True)
        healer = healer_of(catalog, same_platform=seed % 4 > 0, **settings)
        for _ in range(10):
            yield healer, catalog, *generate.aspect(rng, tricky=True)


@pytest.mark.parametrize("settings", [{}, {"stamp_match_type": False}, {"downstream": True}])
def test_healing_twice_equals_healing_once(settings):
    changed = 0
    for healer, _, entity, name, aspect in cases(**settings):
        once = healer.heal(entity, name, aspect)
        twice = healer.heal(entity, name, once.aspect)
        assert twice.aspect is once.aspect
        assert not twice.changed
        changed += once.changed
    assert changed > 500


def masked(holder, dropped, path=""):
    """The members in order, without stamps, upstream URNs, and the entries at the `dropped` places."""
    kept = []
    for name, value in holder.items():
        if name == "fineGrainedLineages":
            value = [masked(entry, dropped, f"{entry['query']}") for entry in value]
        elif name in UPSTREAM_LISTS:
            value = [
                masked(entry, ()) if isinstance(entry, dict) else "urn"
                for index, entry in enumerate(value)
                if (name, path, index) not in dropped
            ]
        if name != "matchType":
            kept.append((name, "urn" if name in MEMBERS else value))
    return kept


def test_only_upstream_references_and_match_type_change():
    merges = 0
    for healer, _, entity, name, aspect in cases():
        aspect = {"unknown": [1.5, None, {"dataset": entity}], **aspect, "last": "é"}
        untouched = copy.deepcopy(aspect)
        healed = healer.heal(entity, name, aspect)
        dropped = {
            (each.field.rpartition(".")[2], each.scope.rpartition("/")[2], each.index)
            for each in healed.rewrites
            if each.merged is not None
        }
        assert aspect == untouched
        assert masked(healed.aspect, ()) == masked(aspect, dropped)
        merges += len(dropped)
    assert merges > 20


def test_a_rewrite_changes_only_case_and_ends_at_a_real_dataset_other_than_the_entity():
    rewrites = 0
    for healer, catalog, entity, name, aspect in cases():
        for each in healer.heal(entity, name, aspect).rewrites:
            before, after = ((parse_field(urn) or [urn])[0] for urn in (each.before, each.after))
            assert each.before.lower() == each.after.lower()
            assert after in catalog
            assert before == after or (before not in catalog and after != entity)
            rewrites += 1
    assert rewrites > 1000
