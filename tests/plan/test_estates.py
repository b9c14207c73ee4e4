"""`plan` and then `heal`, on whole estates."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from typing import NamedTuple

import pytest

from tests.support.estates import SITUATIONS, make_estate
from tests.support.estates.corpus import corpus_estate, with_plain_paths
from tests.support.scoring import score, stored_edges

FIRST_SEED, ESTATES = (
    int(os.environ.get(f"STREAMHEAL_{name}", n)) for name, n in (("FIRST_SEED", 0), ("ESTATES", 15))
)
MENDED = 0.9499
"""The share of the decidable edges of the first 15 estates that a plan was measured to mend."""


class Result(NamedTuple):
    """Of one estate. The first four are what the plan alone does, and the others what its choices add."""

    broken: int
    missed: int
    wrong: int
    cut: int
    wrong_when_advised: int
    missed_when_advised: int
    never_offered: int
    choices: int


def result_of(plans, seed):
    estate = make_estate(seed)
    plan = plans.json(estate.items)
    offered = [each for choice in plan["undecided"] for each in choice["alternatives"]]
    edges = advised_edges = plans.healed(estate.items, plan["settings"])
    if any(each["recommendation"] == "accept" for each in offered):
        advised_edges = plans.healed(estate.items, plans.yaml(estate.items, "--accept", "recommended"))
    alone, advised = score(estate, edges), score(replace(estate, undecidable=set()), advised_edges)
    right = sum(each["tables"] for each in offered if estate.truth.get(each["before"]) == each["after"])
    left = {urn for edge in edges for urn in edge if urn in estate.truth and "schemaField" not in urn}
    counts = map(
        len, (alone.broken, alone.missed, alone.wrong, alone.cut, advised.wrong | advised.cut, advised.missed)
    )
    return Result(*counts, len(left) - right, len(plan["undecided"]) + len(plan["ties"]))


@pytest.mark.timeout(20 * ESTATES)
def test_most_of_what_can_be_decided_is_mended_with_no_wrong_edge_no_cut_and_no_trap_recommended(plans):
    seeds = range(FIRST_SEED, FIRST_SEED + ESTATES)
    results = {seed: result_of(plans, seed) for seed in seeds}
    total = Result(*map(sum, zip(*map(results.get, seeds), strict=True)))
    print(f"{total.broken - total.missed:,} of {total.broken:,} edges mended in {ESTATES} estates: {total}")
    assert [seed for seed in seeds if any(results[seed][2:5])] == []
    assert len({name for seed in seeds for name in make_estate(seed).situations}) == len(SITUATIONS)
    assert total.broken > 100 * ESTATES
    assert total.broken - total.missed >= (MENDED if seeds == range(15) else 0.9) * total.broken


@pytest.mark.parametrize(
    ("name", "left_out", "tables", "columns", "tables_when_advised"),
    [
        ("estate", "", 1, 1, 1),
        ("estate-lake", "", 0.82, 0.65, 0.97),
        ("estate-lake", "05-glue-dev.json", 0.82, 0.65, 0.97),
    ],
)
def test_the_estates_of_the_corpus_are_mended_as_their_truth_says_in_few_choices(
    streamheal, corpus, tmp_path, name, left_out, tables, columns, tables_when_advised
):
    files = [path for path in sorted((corpus / name).glob("[0-9]*.json")) if path.name != left_out]
    estate, config = corpus_estate(files), tmp_path / "plan.json"
    catalog = [word for path in files for word in ("--catalog", path)]

    def plan_and_heal(*answers):
        plan = json.loads(streamheal("plan", "--json", *catalog, *answers).stdout)
        config.write_text(json.dumps(plan["settings"]))
        healed = with_plain_paths(streamheal("heal", *files, *catalog, "--config", config).stdout)
        result = score(estate, stored_edges(healed))
        assert (result.wrong, result.cut) == (set(), set())
        return plan, result

    plan, alone = plan_and_heal()
    assert streamheal("plan", *catalog, "--config", config, "--diff", "--exit-code").exit_code == 0
    offered = [each for choice in plan["undecided"] for each in choice["alternatives"]]
    recommended = {each["before"]: each["after"] for each in offered if each["recommendation"] == "accept"}
    advised = plan_and_heal("--accept", "recommended")[1] if recommended else alone
    for (mended, broken), share in [
        (alone.mended(columns=False), tables),
        (alone.mended(columns=True), columns),
        (advised.mended(columns=False), tables_when_advised),
    ]:
        print(f"{mended} of {broken} edges mended")
        assert mended >= share * broken > 100
    assert len(plan["undecided"] + plan["ties"]) <= 10
    assert recommended.items() <= estate.truth.items()


def test_the_scorer_sees_what_is_missed_wrong_or_cut():
    estate = make_estate(1)
    edges = stored_edges(estate.items)
    assert score(estate, edges).missed == score(estate, edges).broken != set()
    assert len(score(estate, {*edges, ("urn:li:chart:(a,1)", "urn:li:chart:(a,2)", "")}).wrong) == 1
    assert score(estate, {edge for edge in edges if "dashboard" not in edge[1]}).cut


@pytest.mark.parametrize("seed", range(3))
def test_a_plan_under_the_plan_adds_nothing(plans, seed):
    items = make_estate(seed).items
    first = plans.yaml(items)
    assert "- name:" in first
    assert plans.yaml(items, settings=first) == first
    assert plans.run("plan", items, "--diff", "--exit-code", settings=first).exit_code == 0


def test_the_plan_is_the_same_for_any_order_of_the_files_and_in_any_process(plans):
    files = list(make_estate(3).files.values())
    expected = plans.yaml([item for each in files for item in each])
    for seed in ("1", "2"):
        random.Random(seed).shuffle(files)
        (path := plans.folder / "shuffled.json").write_text(
            json.dumps([item for each in files for item in each])
        )
        command = [sys.executable, "-m", "streamheal", "plan", "--catalog", path]
        assert (
            subprocess.check_output(command, env={**os.environ, "PYTHONHASHSEED": seed}, text=True)
            == expected
        )


@pytest.mark.parametrize("seed", [1, 2])
def test_the_dry_run_tells_what_a_report_finds_after_heal(plans, seed):
    items = make_estate(seed).items
    promised = plans.json(items)["dry_run"]
    healed = json.loads(plans.run("heal", items, settings=plans.yaml(items)).stdout)
    before, after = (json.loads(plans.run("report", each, "--json").stdout) for each in (items, healed))
    for kind in ("table_edges", "column_edges"):
        assert before[kind]["before"] == promised[kind]["before"] != promised[kind]["after"]
        assert (
            after[kind]["before"]["whole"] == promised[kind]["after"]["whole"] == before[kind]["attainable"]
        )


def test_nothing_is_proposed_for_real_connector_output_that_is_sound(streamheal, corpus):
    paths = sorted((corpus / "datahub").glob("*/*.json"))
    added = {
        path.name: json.loads(streamheal("plan", "--json", "--catalog", path).stdout)["added"]
        for path in paths
    }
    assert len(added) > 100
    assert {name: each for name, each in added.items() if each} == {}
