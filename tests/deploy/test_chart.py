import json
from importlib.metadata import version

import pytest
import yaml
from datahub.ingestion.sink.datahub_kafka import KafkaSinkConfig

from scripts.generate import GENERATED
from streamheal.ops.passthrough import PREFIX
from streamheal.settings import Settings
from streamheal.settings.load import load_settings
from tests.support.deployment import CHART, EVERY_OPTION, LAYOUT_NAMES, LAYOUTS, ROOT, helm, pod_of, render

STOCK = "MetadataChangeProposal_v1"


@pytest.fixture
def settings_of(tmp_path):
    def load(objects):
        (tmp_path / "config.yaml").write_text(objects["ConfigMap", "streamheal"]["data"]["config.yaml"])
        return load_settings(tmp_path / "config.yaml")

    return load


def refusal(values, layout="inline"):
    result = helm("template", "streamheal", layout=layout, values=values)
    assert result.returncode != 0
    return result.stderr


def nested(path, value):
    for key in reversed(path.split("/")):
        value = {key: value}
    return value


def secret_settings(schema, definitions, path="config"):
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    if schema.get("format") == "password":
        yield path
    for option in schema.get("anyOf", ()):
        yield from secret_settings(option, definitions, path)
    for name, child in schema.get("properties", {}).items():
        yield from secret_settings(child, definitions, f"{path}/{name}")


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_generated_files_match_the_code(path):
    assert path.read_text() == GENERATED[path](), "run python scripts/generate.py"


def test_the_chart_is_for_this_release():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("streamheal")


@pytest.mark.parametrize("layout", LAYOUT_NAMES)
def test_each_layout_lints_and_renders_settings_that_the_service_accepts(layout, settings_of):
    for values in ({}, EVERY_OPTION):
        linted = helm("lint", "--strict", layout=layout, values=values)
        assert linted.returncode == 0, linted.stdout
        settings = settings_of(render(layout, **values))
        assert (settings.http.host, settings.log.format) == ("0.0.0.0", "json")
        assert settings.relay.enabled == settings.http.registry_passthrough == (layout != "repair-only")
        assert (settings.topics.output == STOCK) == (layout != "inline")


def test_datahubs_side_of_each_layout_names_what_the_chart_makes(settings_of):
    def pass_through(objects):
        service = objects["Service", "streamheal-registry"]
        assert service["spec"]["publishNotReadyAddresses"]
        return f"http://streamheal-registry:{service['spec']['ports'][0]['port']}{PREFIX}"

    inline, own = render("inline"), render("own-input")
    consumer = yaml.safe_load((LAYOUTS / "inline/datahub.yaml").read_text())["datahub-mce-consumer"]
    variables = {each["name"]: each["value"] for each in consumer["extraEnvs"]}
    assert variables["METADATA_CHANGE_PROPOSAL_TOPIC_NAME"] == settings_of(inline).topics.output
    assert variables["KAFKA_PRODUCER_SCHEMAREGISTRY_URL"] == pass_through(inline)
    assert "KAFKA_SCHEMAREGISTRY_URL" not in variables, "DataHub's reading would depend on streamheal"

    recipe = yaml.safe_load((LAYOUTS / "own-input/recipe.yaml").read_text())
    sink = KafkaSinkConfig.model_validate(recipe["sink"]["config"])
    assert sink.topic_routes["MetadataChangeProposal"] == settings_of(own).topics.input
    assert sink.connection.schema_registry_url == pass_through(own)


@pytest.mark.parametrize("layout", ["inline", "own-input", "repair-only"])
def test_each_layout_keeps_datahubs_batch_consumer_off(layout):
    values = yaml.safe_load((LAYOUTS / layout / "datahub.yaml").read_text())
    assert values["global"]["datahub"]["metadataChangeProposal"]["consumer"]["batch"] == {"enabled": False}


@pytest.mark.parametrize(
    ("layout", "pod"),
    [("inline", "datahub-mce-consumer"), ("own-input", "datahub-mce-consumer"), ("own-input", "datahub-gms")],
)
def test_datahubs_consumer_skips_aborted_batches_wherever_it_runs(layout, pod):
    """Spring's own default for the consumer overrides SPRING_KAFKA_PROPERTIES_ISOLATION_LEVEL."""
    variables = yaml.safe_load((LAYOUTS / layout / "datahub.yaml").read_text())[pod]["extraEnvs"]
    assert {"name": "SPRING_KAFKA_CONSUMER_ISOLATION_LEVEL", "value": "read_committed"} in variables


@pytest.mark.parametrize("layout", ["inline", "own-input", "repair-only"])
def test_each_layout_lets_datahubs_single_broker_have_transactions(layout):
    values = yaml.safe_load((LAYOUTS / layout / "prerequisites.yaml").read_text())
    needed = {"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1"}
    assert needed <= set(values["kafka"]["controller"]["extraConfig"].split())


def test_two_values_are_required_and_enough(settings_of):
    assert "config.kafka.bootstrap" in refusal({}, layout=None)
    assert "config.kafka.schema_registry_url" in refusal(nested("config/kafka/bootstrap", "k:1"), layout=None)
    kafka = {"bootstrap": "k:1", "schema_registry_url": "http://r", "client": {"message.max.bytes": 5242880}}
    objects = render(None, config={"kafka": kafka})
    assert {kind for kind, _ in objects} == {
        "ConfigMap", "Deployment", "Job", "PodDisruptionBudget", "Service", "ServiceAccount"
    }  # fmt: skip
    assert repr(settings_of(objects).kafka.client["message.max.bytes"]) == "5242880"


@pytest.mark.parametrize(
    ("path", "value", "named"),
    [
        ("replicaCuont", 3, "replicaCuont"),
        ("keda/enable", True, "enable"),
        ("config/kafka/boostrap", "k:1", "boostrap"),
        ("config/kafka/delivery", "exactly-once", "delivery"),
        ("config/heal/upstream_platforms", [{"platform": "a", "enw": "DEV"}], "enw"),
        ("config/openlineage/env", "production", "env"),
        ("config/openlineage/sources", [{"platform": "hive", "env": "production"}], "env"),
        ("config/shadow", "yes", "shadow"),
        ("config/http/host", "127.0.0.1", "host"),
        ("prometheusRule", {"enabled": True, "disabled": ["StreamhealAbsnet"]}, "StreamhealAbsnet"),
    ],
)
def test_a_mistyped_value_is_refused_by_name(path, value, named):
    assert named in refusal(nested(path, value))


def test_no_secret_reaches_the_config_map():
    schema = Settings.model_json_schema()
    client = ("sasl.password", "SASL_PASSWORD", "sasl.jaas.config")
    paths = [*secret_settings(schema, schema["$defs"]), *(f"config/kafka/client/{key}" for key in client)]
    assert "config/datahub/token" in paths
    for values in [
        *(nested(path, "s3cret") for path in paths),
        nested("config/datahub/server", "http://a:s3cret@b"),
    ]:
        message = refusal(values)
        assert "secretEnv" in message and "s3cret" not in message


def test_exactly_once_runs_as_a_stateful_set_but_not_on_faust():
    values = nested("config/kafka/delivery", "exactly_once")
    objects = render(**values)
    assert (
        objects["Service", objects["StatefulSet", "streamheal"]["spec"]["serviceName"]]["spec"]["clusterIP"]
        == "None"
    )
    assert ("Deployment", "streamheal") not in objects
    assert "exactly_once" in refusal({**values, "engine": "faust"})


def test_with_the_relay_off_for_a_cut_over_the_pods_do_not_start_faust_which_would_refuse():
    objects = render(engine="faust", config={"relay": {"enabled": False}})
    assert (
        objects["Deployment", "streamheal"]["spec"]["template"]["spec"]["containers"][0]["args"][0] == "run"
    )


def test_the_pod_is_locked_down_follows_its_settings_and_has_time_to_drain():
    usual = render()["Deployment", "streamheal"]["spec"]["template"]
    changed = render(engine="faust", config={"kafka": {"drain_seconds": 90.5}, "http": {"port": 8000}})
    changed = changed["Deployment", "streamheal"]["spec"]["template"]

    assert usual["metadata"]["annotations"] != changed["metadata"]["annotations"]
    assert usual["spec"]["terminationGracePeriodSeconds"] == Settings().kafka.drain_seconds + 25
    assert changed["spec"]["terminationGracePeriodSeconds"] == 116
    (container,) = changed["spec"]["containers"]
    assert (container["args"][0], container["ports"][0]["containerPort"]) == ("faust", 8000)
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert usual["spec"]["automountServiceAccountToken"] is False


def test_keda_watches_the_groups_and_topics_that_the_service_uses(settings_of):
    objects = render(
        None,
        **{
            **EVERY_OPTION,
            "config": {
                "repair": {"enabled": True},
                "kafka": {"bootstrap": "k:1", "schema_registry_url": "http://r"},
            },
        },
    )
    settings, triggers = settings_of(objects), objects["ScaledObject", "streamheal"]["spec"]["triggers"]
    assert {each["metadata"]["consumerGroup"]: each["metadata"]["topic"] for each in triggers} == {
        settings.kafka.group: settings.topics.input,
        f"{settings.kafka.group}-repair": settings.topics.changelog,
    }
    assert triggers[0]["metadata"]["lagThreshold"] == "2000000"
    assert "replicas" not in objects["StatefulSet", "streamheal"]["spec"]


def test_the_alerts_and_the_dashboard_are_those_of_this_release():
    rule = {**EVERY_OPTION["prometheusRule"], "disabled": ["StreamhealAbsent"]}
    objects = render(**{**EVERY_OPTION, "prometheusRule": rule})
    rules = objects["PrometheusRule", "streamheal"]["spec"]["groups"][0]["rules"]
    assert len(rules) == (CHART / "files/alerts.yaml").read_text().count("- alert:") - 1
    for rule in rules:
        assert rule["expr"].count("{") == rule["expr"].count('{job="streamheal", namespace="data"')
        assert (
            rule["annotations"]["runbook_url"] == f"https://wiki.example/operations#{rule['alert'].lower()}"
        )
    dashboard = objects["ConfigMap", "streamheal-dashboard"]["data"]["streamheal.json"]
    assert json.loads(dashboard) == json.loads((CHART / "files/dashboard.json").read_text())


def test_the_file_that_plan_writes_is_taken_as_it_is(streamheal, settings_of, tmp_path):
    given, plan = tmp_path / "given.yaml", tmp_path / "plan.yaml"
    given.write_text("shadow: true\nstate_dir: here\nkafka: {bootstrap: 'tunnel:1', group: mine}\n")
    streamheal("plan", "--config", given, "--catalog", ROOT / "examples/estate.json", "-o", plan)
    planned = load_settings(plan)
    assert planned.heal.rewrites

    text = plan.read_text()
    settings = settings_of(render(settingsFile=text, config={"shadow": False}))
    assert (settings.heal, settings.kafka.group) == (planned.heal, "mine")
    assert (settings.shadow, settings.kafka.bootstrap) == (False, "prerequisites-kafka:9092")
    assert str(settings.state_dir) == "/var/lib/streamheal"
    assert settings_of(render(config=yaml.safe_load(text) | {"state_dir": "/a"})).heal == planned.heal
    assert "config.heal.rewrites" in refusal({"settingsFile": text, **nested("config/heal/rewrites", [])})


def test_a_settings_file_shapes_the_objects_and_may_hold_no_secret():
    text = """
kafka: {bootstrap: "k:1", schema_registry_url: "http://r", delivery: exactly_once}
http: {registry_passthrough: true}
"""
    objects = render(None, settingsFile=text)
    assert {("StatefulSet", "streamheal"), ("Service", "streamheal-registry")} <= objects.keys()
    assert "--set-file" in refusal({"settingsFile": "plan.yaml"})
    for bad in ("datahub: {token: s3cret}", "datahub: {token: *s3cret}"):
        assert "s3cret" not in refusal({"settingsFile": bad})


@pytest.mark.parametrize(
    ("registry", "url"),
    [
        ({"type": "INTERNAL", "url": "http://unused"}, f"http://streamheal-datahub-gms:8081{PREFIX}"),
        ({"type": "KAFKA", "url": "http://registry:1"}, "http://registry:1"),
    ],
)
def test_datahubs_global_values_serve_only_where_no_bootstrap_is_given(settings_of, registry, url):
    topics = {"metadata_change_proposal_topic_name": "p", "metadata_change_log_versioned_topic_name": "l"}
    kafka = {"bootstrap": {"server": "k:1"}, "schemaregistry": registry, "topics": topics}
    values = {"global": {"kafka": kafka, "datahub": {"gms": {"port": "8081"}}}}

    settings = settings_of(render(None, **values))
    assert (settings.kafka.bootstrap, settings.kafka.schema_registry_url) == ("k:1", url)
    assert (settings.topics.input, settings.topics.changelog) == ("p", "l")
    assert render("repair-only", **values) == render("repair-only")


def test_common_labels_are_on_every_object_and_pod_and_in_no_selector():
    objects = render(**EVERY_OPTION)
    pods = [pod_of(each) for (kind, _), each in objects.items() if kind in ("StatefulSet", "Job", "CronJob")]
    assert len(pods) == 4
    for each in [*objects.values(), *pods]:
        assert each["metadata"]["labels"]["cost-center"] == "42"
        assert "cost-center" not in str(each.get("spec", {}).get("selector"))
    assert objects["ServiceMonitor", "streamheal"]["metadata"]["labels"]["release"] == "monitoring"
    assert all(
        pod["spec"]["containers"][0]["envFrom"][0]["secretRef"]["name"] == "streamheal" for pod in pods
    )


def test_values_reused_from_a_release_that_lacked_the_newer_keys_still_render():
    newer = ("settingsFile", "checkSettings", "service", "scan", "report", "plan", "envFrom", "commonLabels")
    assert render(**dict.fromkeys(newer)) == render()


def test_the_runbook_upgrades_datahub_at_its_own_version_and_without_server_side_apply():
    pages = (ROOT / "docs/how-to/cut-over.md").read_text()
    lines = [
        line for line in pages.replace("\\\n", "").splitlines() if line.startswith("helm upgrade datahub")
    ]
    assert len(lines) == 4
    assert all("--version" in line and "--server-side=false" in line for line in lines)
