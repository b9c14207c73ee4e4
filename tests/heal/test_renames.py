"""`heal.renames`: the resolver's verdicts, and what `heal` leaves in DataHub."""

import random

import pytest
from pydantic import ValidationError

from streamheal.catalog import Table
from streamheal.catalog.events import entity_facets, facts
from streamheal.heal import Healer, Reason
from streamheal.names.urns import fold
from streamheal.resolve.merges import Merges
from streamheal.settings import HealSettings
from tests.heal import test_stubs
from tests.heal.test_stubs import items_of, stored
from tests.resolve.test_overrides import recipe
from tests.support.metadata import col, ds, happen, healer_of, lineage, table_of, upstreams_of
from tests.support.stubs import IO, LINEAGE, described, feeds, graph, job, paths, runs, shows, stub, tangle

heal = test_stubs.heal

OLD, NEW, NEWER = (ds(f"snowflake:db.s.{name}") for name in ("orders", "sales", "revenue"))
SOURCE, VIEW = ds("kafka:orders"), ds("snowflake:db.s.view")
RENAMES = recipe("Follow a renamed table")
OTHER_RULES = {
    "rules": ["case", "quotes"],
    "rewrites": [{"match": "^acme\\.", "replace": ""}],
    "pins": {ds("hive:legacy"): OLD},
}
FATES = {
    "live": lambda table: None,
    "soft-deleted": lambda table: happen(table, OLD, "status", {"removed": True}),
    "gone": lambda table: happen(table, OLD, "datasetKey", None, "DELETE"),
}


@pytest.mark.parametrize("fate", FATES)
@pytest.mark.parametrize("is_stub", [False, True])
@pytest.mark.parametrize(
    ("reference", "rule"),
    [
        (OLD, "rename"),
        (ds("snowflake:DB.S.ORDERS"), "case+rename"),
        (ds('snowflake:"db"."s"."orders"'), "quotes+rename"),
        (ds("snowflake:acme.db.s.orders"), "rewrite+rename"),
        (ds("hive:legacy"), "pin+rename"),
    ],
)
def test_every_spelling_of_the_old_name_moves_whatever_became_of_the_table(reference, rule, fate, is_stub):
    table = table_of({OLD: ["id"], NEW: ["Id"]})
    if is_stub and reference != OLD:
        happen(table, reference, "status", {"removed": False})
        rule = rule.replace("+rename", "+stub+rename")
    healer = healer_of(table, **RENAMES, **OTHER_RULES)
    assert healer.resolve(reference).urn == NEW
    FATES[fate](table)
    found = healer.resolve(reference)
    assert (found.urn, found.rule, found.old_name) == (NEW, rule, OLD)
    assert healer.resolve(col(reference, "id")).urn == col(NEW, "Id")


def test_a_rename_counts_from_when_its_new_name_exists_and_a_chain_goes_as_far_as_it_can():
    table, spelled = table_of([OLD]), ds("snowflake:DB.S.ORDERS")
    healer = healer_of(table, renames={OLD: NEW, NEW: NEWER})
    assert (healer.resolve(spelled).urn, healer.resolve(OLD).verdict) == (OLD, "EXACT")
    FATES["gone"](table)
    assert (healer.resolve(spelled).urn, healer.resolve(spelled).reason) == (spelled, Reason.NO_DATASET)
    for name in (NEW, NEWER):
        happen(table, name)
        assert healer.resolve(spelled).urn == healer.resolve(NEW).urn == name
    happen(table, NEW, "datasetKey", None, "DELETE")
    assert healer.resolve(OLD).urn == NEWER


def test_a_rename_may_change_nothing_but_letter_case():
    upper, table = ds("snowflake:DB.S.ORDERS"), table_of([OLD])
    healer = healer_of(table, renames={OLD: upper})
    assert healer.resolve(upper).urn == OLD
    happen(table, upper)
    assert {healer.resolve(each).urn for each in (OLD, upper, ds("snowflake:Db.s.Orders"))} == {upper}


def test_another_table_that_differs_only_in_case_is_not_renamed():
    other = ds("snowflake:db.s.Orders")
    assert healer_of([other, NEW], **RENAMES).resolve(other).verdict == "EXACT"


def test_never_holds_a_rename_back():
    assert healer_of([OLD, NEW], **RENAMES, never=["*.sales,*"]).resolve(OLD).reason is Reason.NEVER


def test_gms_is_asked_about_the_old_and_the_new_name_at_once():
    table, asked = Table(has_gms=True), []

    def ask(keys):
        asked.append(set(keys))
        for key in keys:
            table.answer(key, facts(NEW, entity_facets({"subTypes": {}}), "snapshot", 1) * (key == fold(NEW)))

    settings = HealSettings.model_validate(RENAMES)
    assert Healer(table, settings).resolve(OLD).reason is Reason.LOOKUP_FAILED
    assert Healer(table, settings, ask=ask).resolve(OLD).urn == NEW
    assert asked == [{OLD, NEW}]


@pytest.mark.parametrize(
    ("renames", "message"),
    [
        ({OLD: OLD}, "form a cycle"),
        ({SOURCE: OLD, OLD: NEW, NEW: OLD}, "form a cycle"),
        ({"db.s.orders": NEW}, "is not a dataset URN"),
        ({OLD: col(NEW, "id")}, "is not a dataset URN"),
        ({ds(f"hive:t{n}"): ds(f"hive:t{n + 1}") for n in range(101)}, "more than 100 times"),
    ],
)
def test_bad_renames_are_refused(renames, message):
    with pytest.raises(ValidationError, match=message):
        HealSettings(renames=renames)


def test_references_wait_for_the_old_tables_upstreams_to_be_carried():
    table, spelled = table_of([OLD, NEW]), ds("snowflake:DB.S.ORDERS")
    happen(table, OLD, LINEAGE, lineage(SOURCE))
    settings = HealSettings.model_validate(RENAMES)
    waiting = Healer(table, settings, merges=Merges(reads_lineage=False))
    assert [(each.urn, each.reason) for each in map(waiting.resolve, (OLD, spelled))] == [
        (urn, Reason.STUB_HAS_UPSTREAMS) for urn in (OLD, spelled)
    ]
    assert Healer(table, settings).resolve(spelled).urn == NEW


BOTH = described(OLD) + described(NEW)


def test_job_outputs_and_views_on_the_same_platform_move_too(heal):
    writes = BOTH + described(VIEW) + runs("load", [SOURCE], [OLD]) + feeds(VIEW, OLD)
    assert graph(stored(heal(writes, **RENAMES))) == graph(
        stored(items_of(runs("load", [SOURCE], [NEW]) + feeds(VIEW, NEW)))
    )


def test_the_old_tables_upstreams_are_carried_when_only_a_reference_to_it_is_healed(heal):
    catalog = BOTH + feeds(OLD, SOURCE)
    healed = heal(shows("c", ds("snowflake:DB.S.ORDERS")), catalog, **RENAMES)
    assert {(SOURCE, NEW), (col(SOURCE, "id"), col(NEW, "id")), (NEW, "urn:li:chart:(looker,c)")} == graph(
        stored(healed)
    )
    assert heal(shows("c", SOURCE), catalog, **RENAMES) == items_of(shows("c", SOURCE))


def test_the_new_table_that_names_the_old_one_gets_its_upstreams_instead(heal):
    assert heal(BOTH + feeds(NEW, OLD), **RENAMES) == items_of(BOTH + feeds(NEW, OLD))
    held = stored(heal(BOTH + feeds(NEW, OLD) + feeds(OLD, SOURCE), **RENAMES))
    assert upstreams_of(held.aspect(NEW, LINEAGE)) == [SOURCE]


def test_a_view_left_under_the_old_name_makes_no_loop(heal):
    assert heal(BOTH + feeds(OLD, NEW), **RENAMES) == items_of(BOTH + feeds(OLD, NEW))


def test_two_old_names_of_one_table_make_no_loop(heal):
    writes = BOTH + described(NEWER) + feeds(NEW, OLD) + feeds(NEWER, NEW)
    assert heal(writes, renames={OLD: NEW, NEW: NEWER}) == items_of(writes)


@pytest.mark.parametrize(("source", "sink"), [(OLD, NEW), (NEW, OLD)])
def test_a_job_that_copies_one_to_the_other_keeps_both_names(heal, source, sink):
    held = stored(heal(BOTH + runs("copy", [source], [sink]), **RENAMES)).aspect(job("copy"), IO)
    assert held == runs("copy", [source], [sink])[0][2]


def test_retire_leaves_a_described_old_table_alone(heal):
    assert heal(BOTH + shows("c", OLD), **RENAMES, stubs="retire") == items_of(BOTH + shows("c", NEW))


@pytest.mark.parametrize("seed", range(20))
def test_no_rename_cuts_a_path_or_invents_an_edge(heal, seed):
    rng = random.Random(seed)
    writes, meant = tangle(rng)
    renames = {old: old.replace("Db.S.", "Db.New.") for old in rng.sample(sorted(set(meant.values())), 3)}
    writes += [write for new in renames.values() for write in rng.choice([described, stub])(new)]
    rng.shuffle(writes)
    settings = {
        "renames": renames,
        "stubs": rng.choice(["keep", "merge"]),
        "rewrites": [{"match": r"^s\.", "replace": "db.s."}],
        "patches": rng.choice(["skip", "heal"]),
        **{name: rng.random() < 0.5 for name in ("same_platform", "downstream")},
    }
    before, after = (
        {edge for edge in graph(stored(each)) if "schemaField" not in edge[0]}
        for each in (items_of(writes), heal(writes, **settings))
    )

    def table(urn):
        return renames.get(meant.get(urn, urn), meant.get(urn, urn))

    assert {tuple(map(table, edge)) for edge in after} == {tuple(map(table, edge)) for edge in before}
    assert not [start for start, _ in after if meant.get(start, start) in renames]
    real_paths = [pair for pair in paths(before) if meant.keys().isdisjoint(pair)]
    assert {tuple(map(table, pair)) for pair in real_paths} <= paths(after)
