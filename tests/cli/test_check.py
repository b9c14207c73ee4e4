import json
import sys
from contextlib import closing

import pytest
from confluent_kafka.admin import AclBinding

from scripts import local_kafka
from tests.support import avro
from tests.support.brokers import Broker, jvm_obstacle, unavailable
from tests.support.consumer import DataHubConsumer
from tests.support.metadata import VIEW, col, ds, schema
from tests.support.world import World, eventually


@pytest.fixture
def check(streamheal):
    """Runs the command, and gives for each check with a problem its status and all that it said."""

    def run(world, **overrides):
        result = streamheal("check", "--json", "--config", world.config(**overrides))
        problems = {}
        for found in json.loads(result.stdout)["findings"]:
            if found["status"] in ("warn", "fail"):
                said = f"{found['status']}: {found['message']} -> {found['fix']}"
                problems[found["check"]] = f"{problems.get(found['check'], '')} {said}".strip()
        assert result.exit_code == any("fail: " in said for said in problems.values())
        return problems

    return run


def test_a_sound_set_up_passes_every_check_and_nothing_is_written(world, gms, streamheal):
    world.create("output")
    world.create("failed")
    world.ingest(ds("snowflake:a"))
    world.propose(VIEW, "status", {"removed": False})
    datahub = DataHubConsumer(world)
    config = world.config(
        datahub={"server": gms.url, "consumer_group": datahub.group}, http={"registry_passthrough": True}
    )
    with datahub.running("output"):
        result = streamheal("check", "--strict", "--config", config)

    assert {line.split()[0] for line in result.stdout.splitlines()} == {"ok"}, result.stdout
    assert len({line.split()[1] for line in result.stdout.splitlines()}) == 16
    assert result.exit_code == 0
    assert not world.partitions("catalog")
    assert {call.method for call in world.registry.calls} == {"GET"}


def test_a_mistyped_target_of_a_pin_or_a_rename_is_named(world, gms, check):
    real, typo = ds("hive:db.Orders"), ds("hive:db.ordres")
    gms.model.write(real, "schemaMetadata", schema("id"))
    heal = {
        "pins": {ds("hive:a"): ds("hive:db.orders"), ds("hive:b"): typo, col("hive:c", "x"): col(real, "di")},
        "renames": {ds("hive:d"): ds("hive:e"), ds("hive:e"): real, ds("hive:f"): typo},
    }
    said = check(world, heal=heal, datahub={"server": gms.url})["rule_targets"]
    assert [each.partition(" leads to")[0] for each in said.split("warn: heal.")[1:]] == [
        f"pins[{ds('hive:b')}]",
        f"pins[{col('hive:c', 'x')}]",
        f"renames[{ds('hive:f')}]",
    ]
    assert "cannot tell" in check(world, heal=heal)["rule_targets"]


def test_each_fault_in_the_topics_is_found_with_what_to_change(world, check):
    world.create("output", config={"max.message.bytes": "1000000", "cleanup.policy": "compact"})
    world.create("catalog")
    world.send(b"unread", b"k", "output")
    world.send(b"\3glue")
    world.ingest(ds("snowflake:a"))
    world.expire("changelog")
    openlineage = {"topic": "made-at-start", "runs_topic": (runs := world.create("runs"))}
    del world.topics["runs"]
    problems = check(world, heal={"stamp_match_type": True}, openlineage=openlineage)

    assert "topics" not in problems
    output, catalog = world.topics["output"], world.topics["catalog"]
    for name, status, fix in [
        ("size_limits", "fail", f"max.message.bytes on {output} to at least 5242880"),
        ("compaction", "fail", f"cleanup.policy=delete on {output}"),
        ("compaction", "fail", f"cleanup.policy=compact on {catalog}"),
        ("compaction", "fail", f"cleanup.policy=compact on {runs}"),
        ("framing", "fail", "AWS Glue"),
        ("changelog", "fail", "Set datahub.server"),
        ("output_readers", "fail", f"METADATA_CHANGE_PROPOSAL_TOPIC_NAME={output}"),
        ("registry", "warn", "http.registry_passthrough"),
        ("match_type", "warn", "heal.stamp_match_type"),
    ]:
        assert problems[name].startswith(status) and fix in problems[name]
    assert check(world, catalog={"assume_complete": True})["changelog"].startswith("warn")


def test_a_mistyped_topic_a_short_retention_and_another_registry_are_found(world, check):
    short = world.create("short", config={"retention.ms": "3600000"})
    del world.topics["short"]
    world.send_all([(b"k", b"\0\0\0\0\x63" + avro.record(VIEW, "status", {})[5:])])
    problems = check(world, topics={"changelog": short})
    assert "1.0 hours" in problems["changelog"]
    assert "the registry that the producers use" in problems["framing"]

    problems = check(world, topics={"input": world.topics["input"] + "s"})
    assert f"correct topics.input: there is a topic {world.topics['input']}." in problems["topics"]


def test_a_pending_cut_over_fails_unless_the_relay_is_off(world, check):
    datahub = DataHubConsumer(world)
    world.propose(VIEW, "status", {"n": 0})
    datahub.apply("input", until=1, reset="earliest")
    assert "`streamheal cutover`" in check(world, **datahub.settings)["cutover"]

    waiting = {**datahub.settings, "relay": {"enabled": False}}
    assert not check(world, **waiting).keys() & {"cutover", "topics"}
    assert "topics.output" in check(world, **waiting, repair={"enabled": True})["topics"]


def test_an_old_gms_a_bad_token_and_a_locked_registry_are_found(world, gms, check):
    gms.version, gms.alias_state = "v1.3.0", None
    problems = check(world, datahub={"server": gms.url}, heal={"stamp_match_type": True})
    assert problems["match_type"].startswith("fail") and "aliases" in problems["gms"]

    gms.token = "right"
    world.registry.fault = lambda call: (401, {})
    url = world.registry.url.replace("://", "://user:s3cret@")
    problems = check(
        world, datahub={"server": gms.url, "token": "s3cret"}, kafka={"schema_registry_url": url}
    )
    assert "datahub.token" in problems["gms"] and "kafka.schema_registry_auth" in problems["registry"]
    assert "s3cret" not in str(problems)


def test_catalog_sync_is_advised_only_until_one_has_finished(world, gms, check, streamheal):
    gms.alias_state, datahub = None, {"server": gms.url}
    assert "catalog sync" in check(world, datahub=datahub)["gms"]
    assert streamheal("catalog", "sync", "--config", world.config(datahub=datahub)).exit_code == 0
    assert "gms" not in check(world, datahub=datahub)


def test_with_kafka_and_the_registry_away_it_names_both_settings(any_world, check):
    away = f"127.0.0.1:{local_kafka.free_port()}"
    problems = check(any_world, kafka={"bootstrap": away, "schema_registry_url": f"http://{away}"})
    assert problems.keys() == {"broker", "registry", "gms"}
    assert "kafka.bootstrap" in problems["broker"] and "kafka.schema_registry_url" in problems["registry"]


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker with ACLs and a second listener, which asks for a password; and the settings to log in."""
    if obstacle := jvm_obstacle():
        unavailable(obstacle)
    sasl = local_kafka.free_port()
    properties = {
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
            'org.apache.kafka.common.security.plain.PlainLoginModule required user_healer="right";'
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    client = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "healer"}
    folder = tmp_path_factory.mktemp("secured")
    with local_kafka.LocalKafka(folder, properties, listeners={"SASL_PLAINTEXT": sasl}) as kafka:
        yield (
            Broker(kafka.bootstrap),
            lambda password: {
                "bootstrap": f"127.0.0.1:{sasl}",
                "client": {**client, "sasl.password": password},
            },
        )


def test_a_wrong_password_and_a_missing_right_are_told_apart(secured, registry, tmp_path, check):
    broker, login = secured
    with closing(World(broker, registry, tmp_path)) as world:
        assert "sasl.password" in check(world, kafka=login("wrong"))["broker"]

        output, failed = world.create("output"), world.create("failed")
        only_describe = [
            AclBinding(kind, name, "LITERAL", "User:healer", "*", "DESCRIBE", "ALLOW")
            for kind, name in (("TOPIC", output), ("TOPIC", failed), ("GROUP", world.group))
        ]
        for created in world.admin.create_acls(only_describe).values():
            created.result()
        problems = check(world, kafka=login("right"))
    assert f"Grant WRITE on {output}" in problems["credentials"]
    assert f"Grant READ on {world.group}." in problems["credentials"]
    assert problems["refusals"].endswith(f"Grant READ on the topic {failed}.")
    assert f"Grant DESCRIBE_CONFIGS on {output}" in problems["topics"]


def test_the_settings_that_pass_the_check_log_faust_in_too(secured, registry, tmp_path, check):
    pytest.importorskip("faust")
    broker, login = secured
    with closing(World(broker, registry, tmp_path)) as world:
        assert not check(world, kafka=login("right")).keys() & {"broker", "credentials"}
        world.propose(VIEW, "status", {"removed": False})
        world.start([sys.executable, "-m", "streamheal", "faust"], kafka=login("right")).ready()
        eventually(lambda: world.committed() == 1)


@pytest.mark.parametrize(
    ("via", "may_write", "said"),
    [
        ("auto", True, None),
        ("auto", False, "fail: the token may not edit datasets, so repair cannot write"),
        ("rest", False, "fail: the token may not edit datasets, so repair cannot write"),
        (
            "kafka",
            True,
            "warn: repairs go by Kafka, so DataHub must run with MCP_CONSUMER_BATCH_ENABLED=false",
        ),
    ],
)
def test_it_says_which_way_repairs_go_and_what_datahub_must_have_set(world, gms, check, via, may_write, said):
    gms.may_write = lambda urn: may_write
    problems = check(world, datahub={"server": gms.url}, repair={"enabled": True, "via": via})
    assert problems["repair_writes"].startswith(said) if said else "repair_writes" not in problems
    assert not gms.model.entities
