import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
import requests
import yaml

from scripts.generate import declared_metrics
from scripts.local_kafka import free_port
from tests.support.deployment import CHART, ROOT, run, running
from tests.support.metadata import VIEW, ds, lineage
from tests.support.world import eventually

ALERTS_FILE, CASES_FILE = CHART / "files/alerts.yaml", Path(__file__).with_name("alert_cases.yaml")
ALERTS = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS_FILE.read_text())["groups"][0]["rules"]}
PANELS = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
QUERIES = {panel["title"]: [target["expr"] for target in panel.get("targets", ())] for panel in PANELS}
PROCESS_METRICS = {"process_cpu_seconds_total", "process_resident_memory_bytes", "process_start_time_seconds"}


def promtool_test(case):
    """`fires` gives the labels of each alert that fires at `at`. Every other alert must be silent."""
    checks = [
        {
            "alertname": name,
            "eval_time": case["at"],
            "exp_alerts": [
                {
                    "exp_labels": {"job": "streamheal", **rule["labels"], **labels},
                    "exp_annotations": rule["annotations"],
                }
                for labels in case["fires"].get(name, ())
            ],
        }
        for name, rule in ALERTS.items()
    ]
    series = [
        {"series": name.replace("{", '{job="streamheal",', 1), "values": values}
        for name, values in case["series"].items()
    ]
    return {"name": case["name"], "interval": "1m", "input_series": series, "alert_rule_test": checks}


def test_promtool_fires_each_alert_and_none_in_normal_work(tmp_path):
    cases = yaml.safe_load(CASES_FILE.read_text())
    assert {name for case in cases for name in case["fires"]} == ALERTS.keys()
    tests = {"rule_files": [str(ALERTS_FILE)], "tests": list(map(promtool_test, cases))}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    result = run("promtool", "test", "rules", tmp_path / "tests.yaml")
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_alert_links_to_its_section_of_the_runbook():
    sections = re.findall(r"^### (Streamheal\w+)$", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
    assert sections == list(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook_url"] == f"docs/operations.md#{name.lower()}"


@pytest.mark.parametrize("title", [*ALERTS, *(title for title, queries in QUERIES.items() if queries)])
def test_every_metric_and_label_in_the_alerts_and_the_dashboard_exists(title):
    known = {name: labels for name, (_, labels, _) in declared_metrics().items()}
    known |= dict.fromkeys(PROCESS_METRICS, ())
    for query in QUERIES.get(title) or [ALERTS[title]["expr"]]:
        selectors = re.findall(r"(\w+)\{(.*?)\}", query)
        assert selectors and len(selectors) == len(re.findall(r"\b(streamheal|process)_", query))
        for name, matchers in selectors:
            used = re.findall(r"(\w+)=", matchers) + re.findall(
                r"\w+", " ".join(re.findall(r"by \((.*?)\)", query))
            )
            assert set(used) <= {"job", "namespace", *known[name]}


def test_a_real_prometheus_scrapes_the_service_and_answers_the_dashboard(any_world, tmp_path):
    world = any_world
    world.ingest(ds("snowflake:DB.S.T"))
    world.propose(VIEW, "upstreamLineage", lineage(ds("snowflake:db.s.t"), ds("snowflake:gone")))
    service = world.start(log={"format": "json"}).ready()
    job = {"job_name": "streamheal", "static_configs": [{"targets": [service.url.removeprefix("http://")]}]}
    config = {
        "global": {"scrape_interval": "500ms"},
        "scrape_configs": [job],
        "rule_files": [str(ALERTS_FILE)],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"

    def ask(query):
        for variable, value in {
            "$namespace": ".*",
            "$job": "streamheal",
            "$__rate_interval": "1m",
            "$__range": "1h",
        }.items():
            query = query.replace(variable, value)
        with suppress(requests.ConnectionError):
            answer = requests.get(f"http://{address}/api/v1/query", {"query": query}, timeout=10)
            assert answer.status_code in (200, 503), answer.text
            return answer.ok and [float(each["value"][1]) for each in answer.json()["data"]["result"]]

    flags = {"config.file": "prometheus.yml", "storage.tsdb.path": "data", "web.listen-address": address}
    with running(tmp_path, "prometheus", **flags):
        eventually(lambda: ask('streamheal_records_total{outcome="healed"}') == [1])
        eventually(lambda: ask(QUERIES["Rewrites by rule"][0]))
        answered = {title for title, queries in QUERIES.items() if any([ask(query) for query in queries])}  # noqa: C419
        assert answered >= {"Ready replicas", "Catalog cache age", "Unresolved by platform", "Lag", "Faults"}
        assert ask(QUERIES["Datasets"][0]) == [1]
        assert not [name for name, rule in ALERTS.items() if ask(rule["expr"])]
        assert not Path("/proc").exists() or all(map(ask, PROCESS_METRICS))

    linted = run("promtool", "check", "metrics", text=requests.get(f"{service.url}/metrics").text)
    assert linted.returncode == 0, linted.stdout + linted.stderr
    assert "ready" in [json.loads(line)["message"] for line in service.log.splitlines()]
