"""A healed DataHub is judged by what its producers wrote, and a fixed recipe is no longer blamed."""

import json
import socket

import pytest

from tests.repair.test_stubs_on_kafka import REPAIR_ONLY
from tests.support.datahub import on_kafka
from tests.support.metadata import CHART, chart_info, ds, item, lineage, upstreams_of
from tests.support.plans import described
from tests.support.world import eventually

NAMES = ("orders", "items", "stores")
REAL = [ds(f"postgres:eu.shop.public.{name}") for name in NAMES]
WRONG = [ds(f"postgres:shop.public.{name}") for name in NAMES]
TOPIC, OTHER_TOPIC = ds("kafka:orders"), ds("kafka:refunds")


def run_of(pipeline, day):
    return {
        "pipelineName": pipeline,
        "runId": f"{pipeline}-2026_01_0{day}-02_00_00",
        "lastObserved": day * 1000,
    }


def first_runs():
    """dbt writes lineage on wrong names, which become stubs, and a chart reads those."""
    dbt = [(urn, "upstreamLineage", lineage(TOPIC, OTHER_TOPIC), run_of("dbt", 1)) for urn in WRONG]
    return [*dbt, (CHART, "chartInfo", chart_info(*WRONG), run_of("metabase", 1))]


def fixed_runs():
    dbt = [(urn, "upstreamLineage", lineage(TOPIC), run_of("dbt", 2)) for urn in REAL]
    return [*dbt, (CHART, "chartInfo", chart_info(*REAL), run_of("metabase", 2))]


class Company:
    """A stand-in for DataHub, and the commands with a ledger in the state folder."""

    def __init__(self, streamheal, gms, folder):
        self._streamheal, self.gms, self.config = streamheal, gms, folder / "streamheal.yaml"
        self.addresses = {"datahub": {"server": gms.url}, "state_dir": str(folder / "state")}
        self.use({})
        for urn in (*REAL, TOPIC, OTHER_TOPIC):
            gms.model.ingest(urn, "id")
        self.write(first_runs())

    def use(self, heal, **settings):
        self.config.write_text(json.dumps({**self.addresses, "heal": heal, **settings}))

    def write(self, writes):
        for urn, name, aspect, metadata in writes:
            self.gms.model.write(urn, name, aspect, system_metadata=metadata)

    def run(self, *arguments):
        return self._streamheal(*arguments, "--config", self.config)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def heal(self, **more):
        """Plans, and mends what DataHub has stored. Returns the plan."""
        plan = self.json("plan")
        self.use(plan["settings"]["heal"] | more)
        assert self.run("repair", "scan", "--apply").exit_code == 0
        return plan


@pytest.fixture
def estate(streamheal, gms, tmp_path):
    return Company(streamheal, gms, tmp_path)


@pytest.mark.parametrize("stubs", ["merge", "retire"])
def test_plan_and_report_say_of_a_healed_datahub_what_they_said_of_the_broken_one(estate, stubs):
    broken = estate.json("report")
    plan = estate.heal(stubs=stubs)
    assert (estate.gms.model.aspect(WRONG[0], "status") == {"removed": True}) == (stubs == "retire")
    assert estate.run("plan", "--diff", "--exit-code").exit_code == 0
    assert estate.json("plan", "--check")["dry_run"]["unmatched"] == []

    estate.use({})
    healed, again = estate.json("report"), estate.json("plan")
    for member in ("settings", "rewrites", "dry_run"):
        assert again[member] == plan[member]
    for member in ("totals", "causes", "writers", "table_edges"):
        assert healed[member] == broken[member]
    assert (broken["today"]["table_edges"]["whole"], broken["today"]["healed_table_edges"]) == (0, 0)
    assert broken["today"]["broken_by_writer"] == {"dbt": 6, "metabase": 3}
    assert (healed["today"]["table_edges"]["whole"], healed["today"]["healed_table_edges"]) == (9, 9)
    assert healed["today"]["broken_by_writer"] == {}
    assert "Whole only through streamheal's rewrites: 9 table edges." in estate.run("report").stdout


@pytest.mark.parametrize("stubs", ["merge", "retire"])
def test_after_one_fixed_run_no_team_is_blamed_and_its_rule_can_go(estate, world, stubs):
    """It takes the service, since only the changelog tells whose write the real table's latest one is."""
    estate.addresses = world.raw_settings(**REPAIR_ONLY, datahub=estate.addresses["datahub"])
    estate.use({})

    def blamed():
        return [row["writers"] for row in estate.json("report")["writers"]["rows"]]

    with on_kafka(estate.gms.model, world):
        heal = estate.heal(stubs=stubs)["settings"]["heal"] | {"stubs": stubs}
        world.start(**REPAIR_ONLY, heal=heal, datahub=estate.addresses["datahub"]).ready()
        assert sorted(blamed()) == [["dbt"], ["metabase"]]
        estate.write(fixed_runs()[:-1])
        eventually(lambda: blamed() == [["metabase"]])
        estate.write(fixed_runs()[-1:])
        eventually(lambda: blamed() == [])
        report = estate.json("report")
        assert {state: n for state, n in report["today"]["table_edges"].items() if n} == {"whole": 6}
        assert (report["work"]["rows"], report["today"]["healed_table_edges"]) == ([], 0)
        rules = [rule["name"] for rule in heal["rewrites"]]
        assert report["work"]["unused_rules"] == estate.json("plan", "--diff")["removed"] == rules
        estate.use({})
        assert blamed() == []


@pytest.mark.parametrize("is_collected", [False, True])
def test_a_move_is_needed_while_it_carries_the_upstreams_of_a_deleted_table(estate, is_collected):
    old, new, model = ds("hive:dw.sales"), ds("iceberg:dw.sales"), estate.gms.model
    for urn in (old, new):
        model.ingest(urn, "id")
    model.write(old, "upstreamLineage", lineage(TOPIC), system_metadata=run_of("hive", 1))
    estate.use({"rewrites": [{"name": "move", "platform": "hive", "to_platform": "iceberg", "always": True}]})
    assert estate.run("repair", "scan", "--apply").exit_code == 0
    model.write(old, "status", {"removed": True})
    if is_collected:
        model.delete(old)
    assert estate.run("repair", "scan", "--apply").exit_code == 0
    assert upstreams_of(model.aspect(new, "upstreamLineage")) == [TOPIC]
    assert estate.json("plan", "--diff")["removed"] == estate.json("report")["work"]["unused_rules"] == []

    model.write(new, "upstreamLineage", lineage(TOPIC), system_metadata=run_of("iceberg", 2))
    assert estate.run("repair", "scan", "--apply").exit_code == 0
    assert estate.json("plan", "--diff")["removed"] == ["move"]


def test_files_that_hold_a_later_fixed_run_blame_no_one(plans):
    def blamed(writes):
        catalog = described(
            *(f"postgres:eu.shop.public.{name}" for name in NAMES), "kafka:orders", "kafka:refunds"
        )
        items = catalog + [item(urn, name, aspect, **metadata) for urn, name, aspect, metadata in writes]
        report = json.loads(plans.run("report", items, "--json").stdout)
        return [row["writers"] for row in report["writers"]["rows"]], report["totals"]["unresolved"]

    assert sorted(blamed(first_runs())[0]) == [["dbt"], ["metabase"]]
    assert blamed(first_runs() + fixed_runs()) == ([], 0)
    assert sorted(blamed(fixed_runs()[-1:] + first_runs())[0]) == [["dbt"], ["metabase"]]


def test_the_siblings_that_datahub_pairs_itself_blame_no_one_and_keep_no_rule(plans):
    nodes = [ds(f"dbt:shop.public.{name}") for name in NAMES]
    pairs = [*zip(nodes, WRONG, strict=True), *zip(WRONG, nodes, strict=True)]
    items = [item(urn, "datasetProperties", {}) for urn in (*REAL, *nodes, TOPIC, OTHER_TOPIC)]
    items += [item(urn, "siblings", {"siblings": [other], "primary": False}) for urn, other in pairs]
    items += [item(urn, name, aspect, **metadata) for urn, name, aspect, metadata in first_runs()]
    rows = json.loads(plans.run("report", items, "--json").stdout)["writers"]["rows"]
    assert sorted(row["writers"] for row in rows) == [["dbt"], ["metabase"]]

    planned = plans.yaml(items)
    items += [item(urn, name, aspect, **metadata) for urn, name, aspect, metadata in fixed_runs()]
    assert len(plans.json(items, "--diff", settings=planned)["removed"]) == 1


def test_the_tree_marks_a_healed_and_a_carried_edge(estate):
    (rule,) = estate.heal()["settings"]["heal"]["rewrites"]
    table = next(
        each for each in estate.json("explain", CHART)["tree"]["upstreams"] if each["urn"] == REAL[0]
    )
    healed, carried = table["healed"], table["upstreams"][0]["healed"]
    assert (healed["original"], healed["source"], healed["is_carried"]) == (WRONG[0], rule["name"], False)
    assert (carried["original"], carried["source"], carried["is_carried"]) == (WRONG[0], rule["name"], True)
    text = estate.run("explain", CHART).stdout
    assert (
        f"eu.shop.public.orders  (healed from postgres:shop.public.orders, by rewrite+stub, {rule['name']})"
        in text
    )
    assert "kafka:orders  (carried from postgres:shop.public.orders, by " in text

    estate.write(fixed_runs()[-1:])
    estate.run("repair", "scan", "--apply")
    assert "healed from" not in estate.run("explain", CHART).stdout


def test_the_tree_of_a_healed_file_reads_the_marks(plans):
    items = [
        *described("hive:d.t", "looker:v"),
        item(ds("looker:v"), "upstreamLineage", lineage(ds("hive:D.T"))),
    ]
    healed = json.loads(plans.run("heal", items).stdout)
    assert "hive:d.t  (healed from hive:D.T, by case)" in plans.run("explain", healed, ds("looker:v")).stdout


def test_without_the_ledger_a_plan_removes_no_rule_of_a_healed_datahub(estate, tmp_path):
    heal = estate.heal()["settings"]["heal"]
    estate.write([(urn, "status", {"removed": True}, None) for urn in WRONG])
    estate.use(heal, state_dir=str(tmp_path / "elsewhere"))
    plan = estate.json("plan", "--diff")
    assert (plan["removed"], "Without the ledger" in plan["notes"][0]) == ([], True)


@pytest.mark.parametrize("command", [["report"], ["plan"], ["explain", CHART]], ids=lambda each: each[0])
def test_a_command_that_reads_the_ledger_says_once_where_it_is(estate, command):
    estate.heal()
    assert estate.run(*command).stderr.count("ledger.sqlite, since kafka.bootstrap is not set.") == 1


def test_a_plan_fails_if_the_ledger_cannot_be_read(estate):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        estate.use({}, kafka={"bootstrap": address, "schema_registry_url": f"http://{address}"})
        result = estate.run("plan", "--diff")
    assert (result.exit_code, result.stdout) == (1, "")
