"""The chart's jobs: their commands run as rendered, against a broker and the GMS stand-in."""

import json

import pytest
import yaml

from tests.support.datahub import on_kafka
from tests.support.deployment import EVERY_OPTION, pod_of, render, run_container
from tests.support.metadata import VIEW, ds, lineage, upstreams_of

REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")


def jobs_of(objects):
    pods = [pod_of(each) for (kind, _), each in objects.items() if kind in ("Job", "CronJob")]
    return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod for pod in pods}


def test_the_report_finds_what_is_broken_and_the_scan_heals_it(world, gms, tmp_path):
    config = world.raw_settings(
        datahub={"server": gms.url}, relay={"enabled": False}, repair={"enabled": True}
    )
    config["state_dir"] = "/var/lib/streamheal"
    report = {"enabled": True, "args": ["--json", "-o", "/reports/lineage.json"], "existingClaim": "reports"}
    objects = render(None, config=config, scan={"enabled": True}, report=report)
    jobs, config_map = jobs_of(objects), objects["ConfigMap", "streamheal"]
    with on_kafka(gms.model, world) as datahub:
        datahub.ingest(REAL, "id")
        datahub.write(VIEW, "upstreamLineage", lineage(BROKEN))
        for name in ("report", "scan"):
            ran = run_container(jobs[name], config_map, tmp_path)
            assert ran.returncode == 0, ran.stderr
        assert upstreams_of(datahub.aspect(VIEW, "upstreamLineage")) == [REAL]
    assert BROKEN in json.dumps(json.loads((tmp_path / "reports/lineage.json").read_text()))


def test_the_plan_job_fails_until_the_settings_have_its_change(world, gms, tmp_path):
    def run(**more):
        config = world.raw_settings(datahub={"server": gms.url}) | {
            "state_dir": "/var/lib/streamheal",
            **more,
        }
        plan = {"enabled": True, "args": ["-o", "/reports/plan.yaml"], "existingClaim": "reports"}
        objects = render(None, config=config, plan=plan)
        return run_container(jobs_of(objects)["plan"], objects["ConfigMap", "streamheal"], tmp_path)

    gms.model.ingest(ds("postgres:db.s.t"))
    gms.model.write(VIEW, "upstreamLineage", lineage(ds("postgresql:db.s.t")))
    ran = run()
    assert (ran.returncode, "+ rewrite postgresql-to-postgres" in ran.stdout) == (3, True), ran.stderr
    assert run(heal=yaml.safe_load((tmp_path / "reports/plan.yaml").read_text())["heal"]).returncode == 0


def test_no_job_gets_the_services_traffic_and_each_keeps_to_the_network_policy():
    objects = render(**EVERY_OPTION)
    policy, jobs = objects["NetworkPolicy", "streamheal-jobs"]["spec"], jobs_of(objects)
    assert jobs.keys() == {"check", "scan", "report"}
    assert policy["egress"] == objects["NetworkPolicy", "streamheal"]["spec"]["egress"]
    for pod in jobs.values():
        labels = pod["metadata"]["labels"].items()
        assert not objects["Service", "streamheal-registry"]["spec"]["selector"].items() <= labels
        assert policy["podSelector"]["matchLabels"].items() <= labels


def test_the_longest_name_leaves_room_for_each_job():
    objects = render(**EVERY_OPTION, fullnameOverride="n" * 80)
    limits = {"Job": 63, "CronJob": 52}
    assert all(len(name) <= limits[kind] for kind, name in objects if kind in limits)


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"kafka": {"client": {"sasl.mechanizm": "PLAIN"}}}, "sasl.mechanizm"),
        ({"kafka": {"oauth_callback": "not_installed:token"}}, "kafka.oauth_callback"),
        ({"kafka": {"schema_registry_auth": {"ca_file": "/not/mounted.pem"}}}, "ca_file"),
        ({"openlineage": {"topic": "streamheal_audit_v1"}}, "openlineage.topic"),
        ({"topics": {"segment_bytes": 1 << 20}}, "segment_bytes"),
        ({"repair": {"enabled": True}}, "datahub.server"),
        ({"heal": {"stubs": "merge"}}, "datahub.server"),
    ],
)
def test_the_check_before_an_upgrade_refuses_what_would_stop_a_pod(streamheal, tmp_path, given, named):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(given))
    result = streamheal("check", "--settings-only", "--config", tmp_path / "config.yaml")
    assert (result.exit_code, named in result.stderr) == (2, True), result.stderr
