"""`report` counts the references that are no lineage apart, and `plan` proposes the setting for them."""

import json

from tests.support.metadata import ds, item
from tests.support.plans import described, job
from tests.support.related import ENTITIES, related_aspects

REAL, MISCASED = ds("mssql:Db.s.T"), ds("mssql:db.s.t")


def estate(table):
    aspects = related_aspects(table, "Id")
    related = [item(ENTITIES[name], name, aspects[name]) for name in ("querySubjects", "schemaMetadata")]
    return [*described("mssql:Db.s.T", columns=["Id"]), job("load", [REAL]), *related]


def report(plans, *arguments, **heal):
    path = plans.folder / "estate.json"
    return plans.run("report", estate(MISCASED), path, *arguments, settings={"heal": heal}).stdout


def test_report_counts_them_apart_from_lineage(plans):
    off, on = (json.loads(report(plans, "--json", related=each)) for each in (False, True))
    counts = {"name": "related", "exact": 1, "unchecked": 0}
    assert off["related"] == {"totals": {**counts, "healable": 0, "unresolved": 4}, "healable_with_more": 4}
    assert on["related"] == {"totals": {**counts, "healable": 4, "unresolved": 0}, "healable_with_more": 0}
    assert off["totals"] == on["totals"] == {**counts, "name": "all", "healable": 0, "unresolved": 0}
    assert "4 more with `related: true`" in " ".join(report(plans, "--details").split())


def test_plan_proposes_related_only_where_it_heals_something(plans):
    assert plans.json(estate(REAL))["added"] == []
    assert plans.json(estate(MISCASED))["added"] == ["related"]
    first = plans.yaml(estate(MISCASED))
    assert plans.yaml(estate(MISCASED), settings=first) == first
    healed = plans.run("heal", estate(MISCASED), settings=plans.yaml(estate(MISCASED)))
    assert json.loads(healed.stdout) == estate(REAL)
