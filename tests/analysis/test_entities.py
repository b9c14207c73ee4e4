"""References to jobs, charts and dashboards: a report counts them, and a pin from a plan heals them."""

import json

import pytest

from tests.support.metadata import item
from tests.support.reports import by_name


def task(flow, name, env="PROD"):
    return f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{flow},{env}),{name})"


def looker(kind, name):
    return f"urn:li:{kind}:(looker,{name})"


def real(*urns):
    aspects = {"dataJob": "dataJobInfo", "chart": "chartInfo", "dashboard": "dashboardInfo"}
    return [item(urn, aspects[urn.split(":")[2]], {}) for urn in urns]


def names(holder, urn, *, patch=False):
    """The write in which `holder` has `urn` for an upstream."""
    aspect, field = (
        ("dashboardInfo", "chartEdges") if "chart" in urn else ("dataJobInputOutput", "inputDatajobEdges")
    )
    if patch:
        add = {"op": "add", "path": f"/{field}/{urn}", "value": {"destinationUrn": urn}}
        return item(holder, aspect, [add], "PATCH")
    return item(holder, aspect, {"charts" if "chart" in urn else "inputDatajobs": [urn]})


SUM, MAIL, BOARD = task("Billing", "sum"), task("Mail", "send"), looker("dashboard", "eu.3")
MENDABLE = [
    (SUM, task("billing", "sum"), MAIL, "case"),
    (SUM, task("Billing", "sum", "DEV"), MAIL, "other_environment"),
    (looker("chart", "eu.7"), looker("chart", "7"), BOARD, "missing_instance"),
    (looker("chart", "eu.7"), looker("chart", "7"), looker("dashboard", "3"), "missing_instance"),
]


def report_of(plans, items, settings=None):
    return json.loads(plans.run("report", items, "--json", settings=settings).stdout)


@pytest.mark.parametrize(("target", "written", "holder", "cause"), MENDABLE)
def test_a_wrong_name_is_counted_and_fails_the_gate(plans, target, written, holder, cause):
    items = [*real(target), names(holder, written)]
    report = report_of(plans, items)
    assert by_name(report["causes"]) == {cause: {"unresolved": 1}}
    assert report["unresolved"]["rows"][0]["near_misses"] == [{"kind": cause, "urn": target}]
    assert report["entity_references"] == {"unresolved": 1, "mendable": 1}
    assert plans.run("report", items, "--fail-on-unresolved").exit_code == 1
    (upstream,) = json.loads(plans.run("explain", items, holder, "--json").stdout)["tree"]["upstreams"]
    assert (upstream["dead_end"]["cause"], upstream["dead_end"]["means"]) == (cause, target)


@pytest.mark.parametrize("patch", [False, True])
@pytest.mark.parametrize(("target", "written", "holder", "cause"), MENDABLE)
def test_a_pin_heals_it(plans, target, written, holder, cause, patch):
    items, settings = [*real(target), names(holder, written, patch=patch)], {"pins": {written: target}}
    settings = {"heal": {**settings, "patches": "heal"}}
    healed = json.loads(plans.run("heal", items, settings=settings).stdout)
    assert by_name([report_of(plans, healed)["totals"]]) == {"all": {"exact": 1}}
    assert by_name(report_of(plans, items, settings)["causes"]) == {"pin": {"healable": 1}}


@pytest.mark.parametrize("patch", [False, True])
@pytest.mark.parametrize(("target", "written", "holder", "cause"), MENDABLE)
def test_a_plan_proposes_the_pin_and_a_second_plan_changes_nothing(
    plans, target, written, holder, cause, patch
):
    items = [*real(target), names(holder, written, patch=patch)]
    planned = plans.yaml(items)
    assert by_name(report_of(plans, items, planned)["causes"]) == {"pin": {"healable": 1}}
    assert plans.run("plan", items, "--diff", "--exit-code", settings=planned).exit_code == 0


def test_the_pin_of_a_dev_name_leaves_a_dev_job_that_uses_it_alone(plans):
    dev, sandbox = task("Billing", "sum", "DEV"), task("Try", "it", "DEV")
    items = [*real(SUM), names(MAIL, dev)]
    later = [*items, *real(dev), names(sandbox, dev)]
    healed = json.loads(plans.run("heal", later, settings=plans.yaml(items)).stdout)
    upstreams = {each["entityUrn"]: each["aspect"]["json"].get("inputDatajobs") for each in healed}
    assert (upstreams[MAIL], upstreams[sandbox]) == ([SUM], [dev])


@pytest.mark.parametrize(
    ("catalog", "written", "holder", "cause"),
    [
        ([SUM], task("Billing", "sum", "DEV"), task("Mail", "send", "DEV"), "other_environment"),
        (
            [looker("chart", "eu.7"), looker("chart", "us.1")],
            looker("chart", "7"),
            looker("dashboard", "us.3"),
            "missing_instance",
        ),
        (
            [looker("chart", "eu.7"), looker("chart", "1")],
            looker("chart", "7"),
            looker("dashboard", "3"),
            "missing_instance",
        ),
        (
            [looker("chart", "eu.7"), looker("chart", "us.7")],
            looker("chart", "7"),
            looker("dashboard", "3"),
            "tie",
        ),
        ([SUM], task("Billing", "gone"), MAIL, "no_entity"),
    ],
)
def test_no_pin_leads_out_of_the_holders_environment_or_instance(plans, catalog, written, holder, cause):
    items = [*real(*catalog), names(holder, written)]
    report = report_of(plans, items)
    assert by_name(report["causes"]) == {cause: {"unresolved": 1}}
    assert report["entity_references"] == {"unresolved": 1, "mendable": 0}
    assert "pins" not in plans.json(items)["settings"].get("heal", {})


def test_a_pin_to_a_missing_job_and_a_soft_deleted_job_are_unresolved(plans):
    items = [*real(SUM), item(SUM, "status", {"removed": True}), names(MAIL, SUM)]
    assert by_name(report_of(plans, items)["causes"]) == {"removed_entity": {"unresolved": 1}}
    pinned = report_of(plans, items, {"heal": {"pins": {SUM: task("typo", "sum")}}})
    assert by_name(pinned["causes"]) == {"no_target": {"unresolved": 1}}


def test_a_pin_does_not_make_a_job_its_own_upstream(plans):
    items = [names(SUM, task("billing", "sum"))]
    healed = plans.run("heal", items, settings={"heal": {"pins": {task("billing", "sum"): SUM}}})
    assert json.loads(healed.stdout) == items


@pytest.mark.parametrize(
    "target", [BOARD, "urn:li:dataset:(urn:li:dataPlatform:hive,t,PROD)", SUM[:-1] + "x"]
)
def test_a_pin_to_another_type_of_entity_is_refused(plans, target):
    result = plans.run("report", [], settings={"heal": {"pins": {MAIL: target}}})
    assert (result.exit_code, "one type of entity" in result.stderr) == (2, True)


def test_a_file_is_checked_against_the_jobs_of_the_catalog_or_of_datahub(streamheal, gms, tmp_path):
    (tmp_path / "catalog.json").write_text(json.dumps(real(SUM)))
    (tmp_path / "in.json").write_text(
        json.dumps([names(MAIL, SUM), names(task("Mail", "b"), task("billing", "sum"))])
    )
    gms.model.write(SUM, "dataJobInfo", {"name": "sum", "type": {"string": "COMMAND"}})
    for catalog, env in (
        (["--catalog", tmp_path / "catalog.json"], {}),
        ([], {"STREAMHEAL_DATAHUB__SERVER": gms.url}),
    ):
        report = json.loads(streamheal("report", tmp_path / "in.json", "--json", *catalog, env=env).stdout)
        assert by_name([report["totals"]]) == {"all": {"exact": 1, "unresolved": 1}}
