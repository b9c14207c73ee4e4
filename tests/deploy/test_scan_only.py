"""The scan-only layout: a CronJob on a volume, with no Kafka and no service."""

from tests.support.deployment import EVERY_OPTION, helm, pod_of, render, run_container
from tests.support.metadata import VIEW, ds, lineage, upstreams_of

REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")


def claim_of(cron_job):
    (state,) = [each for each in pod_of(cron_job)["spec"]["volumes"] if each["name"] == "state"]
    return state["persistentVolumeClaim"]["claimName"]


def test_it_runs_no_service_and_its_volume_outlives_the_release():
    monitoring = {name: EVERY_OPTION[name] for name in ("keda", "serviceMonitor", "prometheusRule")}
    assert helm("lint", "--strict", layout="scan-only").returncode == 0
    objects = render("scan-only", **monitoring)
    assert {kind for kind, _ in objects} == {
        "ConfigMap", "CronJob", "Job", "PersistentVolumeClaim", "ServiceAccount"
    }  # fmt: skip
    cron_job = objects["CronJob", "streamheal-scan"]
    assert cron_job["spec"]["concurrencyPolicy"] == "Forbid"
    kept = objects["PersistentVolumeClaim", claim_of(cron_job)]["metadata"]["annotations"]
    assert (
        kept["helm.sh/resource-policy"] == "keep" and "Prune=false" in kept["argocd.argoproj.io/sync-options"]
    )


def test_an_existing_claim_is_used_as_it_is():
    objects = render("scan-only", scan={"persistence": {"existingClaim": "mine"}})
    assert claim_of(objects["CronJob", "streamheal-scan"]) == "mine"
    assert "PersistentVolumeClaim" not in {kind for kind, _ in objects}


def test_the_report_and_the_plan_read_the_scans_ledger():
    objects = render("scan-only", report={"enabled": True}, plan={"enabled": True})
    claims = {claim_of(objects["CronJob", f"streamheal-{name}"]) for name in ("scan", "report", "plan")}
    assert claims == {"streamheal-ledger"}


def test_no_scan_runs_without_kafka_and_without_a_volume():
    assert (
        "scan.schedule" in helm("template", "s", layout="scan-only", values={"scan": {"schedule": ""}}).stderr
    )


def test_datahubs_kafka_is_not_taken_from_its_global_values():
    kafka = {"bootstrap": {"server": "k:1"}, "schemaregistry": {"type": "INTERNAL"}}
    assert render("scan-only", **{"global": {"kafka": kafka}}) == render("scan-only")


def test_the_check_passes_and_the_scan_heals_and_leaves_its_ledger_on_the_volume(gms, tmp_path):
    gms.model.ingest(REAL, "id")
    gms.model.write(VIEW, "upstreamLineage", lineage(BROKEN))
    objects = render("scan-only", config={"datahub": {"server": gms.url}})
    jobs = {"streamheal-check": ("Job", "streamheal-check"), "streamheal": ("CronJob", "streamheal-scan")}
    for config_map, job in jobs.items():
        ran = run_container(pod_of(objects[job]), objects["ConfigMap", config_map], tmp_path)
        assert ran.returncode == 0, ran.stderr
    assert upstreams_of(gms.model.aspect(VIEW, "upstreamLineage")) == [REAL]
    assert (tmp_path / "state/ledger.sqlite").exists()
