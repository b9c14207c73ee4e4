"""The choices that a plan leaves to a person, and what an answer does."""

import pytest
import yaml

from tests.support.metadata import CHART, ds
from tests.support.plans import described, job, stubs
from tests.support.reports import chart


def urns(pattern, tables="abc", env="PROD"):
    return [ds(pattern.format(table), env) for table in tables]


def catalog(*patterns, tables="abc"):
    return described(*(pattern.format(table) for pattern in patterns for table in tables))


def ids(plan):
    return [[each["id"] for each in choice["alternatives"]] for choice in plan["undecided"]]


WRONG = urns("postgres:db.s.{}")
TWINS = [
    *catalog("postgres:fin.db.s.{}", "postgres:ops.db.s.{}"),
    job("step", WRONG[:2], WRONG[2:]),
    *stubs(WRONG[0]),
]
ALIAS = [*catalog("bigquery:acme.s.{}"), job("read", urns("bigquery:alias.s.{}"), pipelineName="one")]


@pytest.mark.parametrize("choice", [0, 1])
def test_an_accepted_alternative_takes_effect_and_is_not_asked_again(plans, choice):
    ((*both,),) = ids(plans.json(TWINS))
    text = plans.yaml(TWINS, "--accept", both[choice], settings=plans.yaml(TWINS))
    ends = {end for edge in plans.healed(TWINS, text) for end in edge if "postgres" in end}
    assert ends == set(urns(f"postgres:{('fin', 'ops')[choice]}.db.s.{{}}"))
    assert yaml.safe_load(text)["plan"] == {"accepted": [both[choice]]}
    again = plans.json(TWINS, settings=text)
    assert (again["undecided"], again["added"], again["turned"]) == ([], [], [])


def test_a_choice_that_is_accepted_against_advice_is_not_brought_up_again(plans):
    items = [*catalog("glue:db.{}"), job("fill", [], urns("glue:db.{}", env="DEV"), flow="sandbox")]
    (choice,) = plans.json(items)["undecided"][0]["alternatives"]
    text = plans.yaml(items, "--accept", choice["id"])
    assert (choice["recommendation"], plans.json(items, settings=text)["turned"]) == ("reject", [])


def test_a_rejected_alternative_is_not_asked_again_and_the_other_still_is(plans):
    ((first, second),) = ids(plans.json(TWINS))
    text = plans.yaml(TWINS, "--reject", first)
    assert ids(plans.json(TWINS, settings=text)) == [[second]]
    assert ids(plans.json(TWINS, settings=plans.yaml(TWINS, "--reject", second, settings=text))) == []
    assert plans.json(TWINS, "--accept", first, settings=text)["settings"]["plan"] == {"accepted": [first]}


def test_a_proposed_rule_can_be_rejected_even_once_it_is_in_the_settings(plans):
    items = [*catalog("postgres:fin.db.s.{}"), job("read", WRONG)]
    (rule,) = plans.json(items)["rewrites"]
    text = plans.yaml(items, "--reject", rule["id"], settings=plans.yaml(items))
    assert (plans.sources(items, text), plans.json(items, settings=text)["added"]) == (set(WRONG), [])


def test_an_id_stays_when_there_are_more_tables_and_another_run(plans):
    more = [
        *catalog("bigquery:acme.t.{}"),
        job("more", urns("bigquery:alias.t.{}"), pipelineName="one", runId="2"),
    ]
    assert ids(plans.json(ALIAS + more)) == ids(plans.json(ALIAS)) != []


def test_one_mistake_of_several_writers_is_one_choice_and_the_largest_comes_first(plans):
    small = [*catalog("mssql:db.s.{}", tables="x"), job("small", [ds("mssql:s.x")])]
    items = [*small, *ALIAS, job("write", [], urns("bigquery:alias.s.{}"), pipelineName="two")]
    plan = plans.json(items)
    large, little = (choice["alternatives"][0] for choice in plan["undecided"])
    assert (large["writers"], large["table_edges"], little["table_edges"]) == (["one", "two"], 6, 1)
    assert large["for"] and large["against"]
    accepted = plans.json(items, "--accept", large["id"])["dry_run"]
    assert (accepted["table_edges"]["after"]["whole"], accepted["cuts"]) == (6, [])


def test_a_name_that_one_writer_writes_and_an_undecided_one_reads_is_asked_about_for_both(plans):
    items = [*catalog("postgres:fin.db.s.{}"), *catalog("postgres:ops.db.s.{}", tables="a")]
    items += [job("write", [], WRONG, pipelineName="etl"), chart(WRONG[0], pipelineName="bi")]
    plan = plans.json(items)
    assert (plan["dry_run"]["cuts"], plan["settings"]["heal"]["rewrites"][0]["exclude"]) == ([], ["db.s.a"])
    ((both, alone),) = (choice["alternatives"] for choice in plan["undecided"])
    assert (both["writers"], "etl uses some of these names" in " ".join(alone["against"])) == (
        ["bi", "etl"],
        True,
    )
    text = plans.yaml(items, "--accept", both["id"], settings=plans.yaml(items))
    real = ds("postgres:fin.db.s.a")
    assert {(real, CHART), (items[-2]["entityUrn"], real)} <= {edge[:2] for edge in plans.healed(items, text)}


def test_an_accepted_choice_lifts_the_never_that_an_earlier_release_wrote_and_names_any_other(plans):
    ((choice,),) = ids(plans.json(ALIAS))
    text = plans.yaml(
        ALIAS, "--accept", choice, settings={"heal": {"never": urns("bigquery:alias.s.{}", "ax")}}
    )
    assert yaml.safe_load(text)["heal"]["never"] == urns("bigquery:alias.s.{}", "x")
    assert plans.sources(ALIAS, text) == set(urns("bigquery:acme.s.{}"))
    refused = plans.run("plan", ALIAS, "--accept", choice, settings={"heal": {"never": ["*alias*"]}})
    assert (refused.exit_code, "heal.never has '*alias*'" in refused.stderr) == (2, True)


def test_an_accepted_choice_wins_over_a_given_rule_that_contradicts_it(plans):
    items = [*catalog("postgres:fin.db.s.{}"), *described("postgres:mine.db.s.a"), job("read", WRONG)]
    given = {"heal": {"rewrites": [{"add_prefix": "mine."}]}}
    ((choice,),) = ids(plans.json(items, settings=given))
    text = plans.yaml(items, "--accept", choice, settings=given)
    assert plans.sources(items, text) == set(urns("postgres:fin.db.s.{}"))


def test_a_tie_between_casings_is_answered_with_a_pin(plans):
    items = [*described("hive:d.Ab", "hive:d.AB"), chart(ds("hive:d.ab"))]
    (tie,) = plans.json(items)["ties"]
    text = plans.yaml(items, "--accept", tie["ids"][1])
    assert (plans.sources(items, text), plans.json(items, settings=text)["ties"]) == (
        {tie["datasets"][1]},
        [],
    )


def test_answers_that_cannot_hold_are_refused_and_nothing_is_written(plans):
    ((first, second),) = ids(plans.json(TWINS))
    for arguments, message in [
        (["--accept", "czzzzz"], "no choice czzzzz"),
        (["--accept", first, "--accept", second], "accept only one"),
        (["--accept", first, "--reject", first], "both accepted and rejected"),
        (["--check", "--accept", first], "--check proposes nothing"),
        (["--exit-code"], "needs --diff"),
    ]:
        result = plans.run("plan", TWINS, *arguments)
        assert (result.exit_code, result.stdout, message in result.stderr) == (2, "", True)
