"""What must hold under any choice of rules, on names that collide in every way that a rule knows."""

import random
from collections import Counter

from streamheal.catalog import Table
from streamheal.catalog.events import event_facets, facts
from streamheal.heal import Healer
from streamheal.heal.rewriter import Rewriter
from streamheal.names.rules import RULES
from streamheal.resolve.casing import Columns
from streamheal.settings import HealSettings
from streamheal.settings.heal import RewriteRule
from streamheal.wire.catalog_files import load_catalog
from streamheal.wire.files import read_metadata
from tests.support.compiled import patches_source
from tests.support.metadata import JOB, VIEW, col, ds, fine, happen, healer_of, lineage, schema

NAMES = {
    "s3": ["b/t", "b/t", "b/t/", "/b//t", "s3://b/t", "b/t/dt=1", "b/f.csv", "b/f_csv", "b/x/y"],
    "hive": ["d.t", "d.t", "`d`.t", "c.d.t", "d.t_20240101", "d.old"],
    "glue": ["d.t"],
}
COLUMNS = [
    "a_b",
    "A_B",
    "ab",
    "T.ab",
    '"ab"',
    "old",
    "[version=2.0].[type=Rec].aB",
    "[version=2.0].[type=rec].a_b",
]
OWN_RULES = {
    "paths": [{"expression": "s3://b/x/*", "dataset": ds("glue:d.t")}],
    "rewrites": [{"match": r"^c\.", "replace": ""}, {"platform": "hive", "to_platform": "glue"}],
    "pins": {ds("hive:d.old"): ds("hive:d.t"), col("hive:d.t", "old"): col("glue:d.t", "ab")},
    "never": ["*f.csv,*"],
}


def dataset(rng):
    platform = rng.choices(list(NAMES), [4, 4, 1])[0]
    return ds(f"{platform}:{rng.choice([str, str, str.upper, str.title])(rng.choice(NAMES[platform]))}")


def column(rng):
    return col(dataset(rng), rng.choice(COLUMNS))


def event(rng, time):
    change = rng.choice(
        [
            ("UPSERT", "datasetKey", {}),
            ("UPSERT", "datasetProperties", {}),
            ("UPSERT", "subTypes", {"typeNames": ["Sharded Table"]}),
            *[("UPSERT", "schemaMetadata", schema(*rng.sample(COLUMNS, 2)))] * 2,
            ("UPSERT", "status", {"removed": rng.random() < 0.5}),
            ("DELETE", "datasetKey", None),
        ]
    )
    return dataset(rng), event_facets(*change), time


def table_after(events):
    table = Table(assume_complete=True)
    for urn, facets, time in events:
        table.apply(facts(urn, facets, "changelog", time))
    return table


def worlds(count):
    for seed in range(count):
        rng = random.Random(seed)
        settings = {name: value for name, value in OWN_RULES.items() if rng.random() < 0.7}
        settings["rules"] = RULES if seed % 2 else [rule for rule in RULES if rng.random() < 0.6]
        settings |= {"same_platform": rng.random() < 0.7, "downstream": rng.random() < 0.5}
        events = [event(rng, time) for time in range(1, rng.randrange(2, 40))]
        yield rng, events, HealSettings.model_validate({"stamp_match_type": True, **settings})


def test_healing_twice_equals_healing_once_and_ends_at_what_exists():
    seen = Counter()
    for rng, events, settings in worlds(300):
        table = table_after(events)
        healer, live = Healer(table, settings), {each.urn: each for each in table.datasets() if each.live}
        for _ in range(6):
            tables = [dataset(rng) for _ in range(4)]
            columns = {"fineGrainedLineages": [fine(column(rng), column(rng), to=column(rng)) for _ in "ab"]}
            entity, name, given = rng.choice(
                [
                    (dataset(rng), "upstreamLineage", lineage(*tables) | columns),
                    (
                        JOB,
                        "dataJobInputOutput",
                        {"inputDatasets": tables, "outputDatasets": tables} | columns,
                    ),
                ]
            )
            once = healer.heal(entity, name, given)
            assert healer.heal(entity, name, once.aspect).aspect is once.aspect
            for each in once.resolutions:
                assert (each.urn != each.reference) == (each.verdict == "NORMALIZED") == bool(each.rule)
                if each.rule:
                    assert each.dataset in live
                    assert set(each.rule.split("+")) <= {
                        *settings.rules,
                        "pin",
                        "expression",
                        "rewrite",
                        "stub",
                    }
                    seen.update(each.rule.split("+"))
                if each.rule and each.dataset != each.table and each.table in live and "pin" not in each.rule:
                    assert "twins" in each.rule
                    assert (live[each.table].described, live[each.dataset].described) == (False, True)
    assert len(seen) == len(RULES) + 4
    assert min(seen.values()) > 20


class WithoutShortcuts(Rewriter):
    def _fine_grained(self, entries, location):
        return [self._any_entry(entry, location) for entry in entries]


class WithoutPlainIndex(Columns):
    def __init__(self, paths):
        super().__init__(paths)
        self.plain = {}


@patches_source
def test_the_fast_paths_give_what_the_general_ones_do(monkeypatch):
    odd = ["AB", "a,b", "a%2Cb", "A%2cB", "a\u241fb", "İ", "i̇", "ΑΣ", "ας", "s.ab", "S.AB", "[ab]"]
    piped = RewriteRule(platform="glue", pipeline="p", to_platform="hive")
    seen = Counter()
    for rng, events, settings in worlds(200):
        table, paths = table_after(events), rng.sample(COLUMNS + odd, 6)
        tables = [dataset(rng) for _ in range(4)]
        for urn in tables[1:]:
            happen(table, urn, "schemaMetadata", schema(*rng.sample(paths, 3)), time=100)
        changes = {"stamp_match_type": rng.random() < 0.7}
        changes |= {"rewrites": (*settings.rewrites, piped)} if rng.random() < 0.3 else {}
        settings = settings.model_copy(update=changes)
        tables += [dataset(rng) for _ in range(2)]
        urns = [
            col(rng.choice(tables), rng.choice([str, str.upper, str.lower])(rng.choice(paths)))
            for _ in range(10)
        ]
        stamps = [{}, {}, {}, {"matchType": "NORMALIZED"}, {"matchType": None}]
        entries = [fine(urn, to=rng.choice(urns), **rng.choice(stamps)) for urn in urns]
        given = lineage(*tables) | {"fineGrainedLineages": entries}
        undone = [(each.before, each.after) for each in heal_all(table, settings, given, JOB, ())[0].rewrites]
        case = (table, settings, given, rng.choice([VIEW, *tables]), rng.choice([(), (), undone[::2]]))

        fast = heal_all(*case)
        with monkeypatch.context() as patched:
            patched.setattr("streamheal.heal.healer.Rewriter", WithoutShortcuts)
            patched.setattr("streamheal.resolve.resolver.Columns", WithoutPlainIndex)
            assert heal_all(*case) == fast
        seen.update(each.rule or each.reason for each in fast[0].resolutions if each.column)
    assert min(seen[each] for each in ("case", "paths+case", "undone", "self_loop", "never", None)) > 0


def heal_all(table, settings, aspect, entity, undone):
    """With one healer, so that the later passes meet what the first one remembered."""
    healer = Healer(table, settings)
    return [
        healer.heal(entity, "upstreamLineage", aspect, pipeline=pipeline, undone=undone)
        for pipeline in (None, "p", None)
    ]


def test_a_result_changes_only_when_one_of_its_keys_is_published():
    changes = 0
    for rng, events, settings in worlds(80):
        table = Table(assume_complete=True)
        remembering = Healer(table, settings)
        references = [make(rng) for make in (dataset, column) for _ in range(6)]
        before = [remembering.resolve(each) for each in references]
        for urn, facets, time in events:
            version, way = table.changes.version, rng.random()
            if way < 0.6:
                table.apply(facts(urn, facets, "changelog", time))
            elif way < 0.9:
                table.learn(urn, facets)
            else:
                table.unlearn()
            published = set(table.changes.since(version)[1])
            after = list(map(Healer(table, settings).resolve, references))
            assert after == [remembering.resolve(each) for each in references]
            for old, new in zip(before, after, strict=True):
                assert old == new or published & set(old.keys)
                changes += old != new
            before = after
    assert changes > 500


def test_the_order_in_which_datasets_arrived_makes_no_difference():
    healed = 0
    for rng, events, settings in worlds(200):
        rank = {urn: rng.random() for urn, _, _ in events}
        shuffled = sorted(events, key=lambda each: rank[each[0]])
        one, other = (Healer(table_after(each), settings) for each in (events, shuffled))
        for reference in [make(rng) for make in (dataset, column) for _ in range(10)]:
            assert one.resolve(reference) == other.resolve(reference)
            healed += one.resolve(reference).verdict == "NORMALIZED"
    assert healed > 500


def test_with_all_rules_on_no_reference_of_the_corpus_that_names_a_real_dataset_changes(corpus):
    files, real = sorted(corpus.glob("datahub/*/*.json")), 0
    everything = load_catalog(files)
    for path in files:
        proposals = [p for item in read_metadata(path) for p in item.proposals if p.change_type == "UPSERT"]
        for table in (load_catalog([path]), everything):
            healer = healer_of(table, rules=RULES, same_platform=True, downstream=True)
            plain = healer_of(table, rules=[])
            for proposal in proposals:
                for each in healer.heal(proposal.entity, proposal.aspect_name, proposal.aspect).resolutions:
                    as_written = plain.resolve(each.reference)
                    if as_written.dataset:
                        real += 1
                        assert each.dataset in (None, each.table)
                        assert as_written.reason or each.urn == each.reference
    assert real > 3000
