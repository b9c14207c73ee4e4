import pytest

from streamheal.settings.load import load_settings
from tests.support.deployment import render
from tests.support.estates import make_estate
from tests.support.metadata import ds
from tests.support.plans import described, job

ODD = "é\\1 'x' {{y}}"
ESTATES = {
    "rewrites": make_estate(3).items,
    "odd names": [
        *described(f"hive:{ODD}.s.a", f"hive:{ODD}.s.b"),
        job("read", [ds("hive:s.a"), ds("hive:s.b")]),
    ],
    "only undecided": [*described("hive:eu.s.a", "hive:us.s.a"), job("read", [ds("hive:s.a")])],
}


@pytest.mark.parametrize("items", ESTATES.values(), ids=ESTATES)
def test_the_chart_takes_a_plan_as_it_is(plans, tmp_path, items):
    (given := tmp_path / "plan.yaml").write_text(text := plans.yaml(items))
    (mounted := tmp_path / "config.yaml").write_text(
        render(settingsFile=text)["ConfigMap", "streamheal"]["data"]["config.yaml"]
    )
    loaded, planned = load_settings(mounted), load_settings(given)
    assert planned.heal.rewrites or planned.plan.open
    assert (loaded.heal, loaded.plan) == (planned.heal, planned.plan)
