import pytest

from streamheal.errors import SettingsError
from streamheal.settings import Settings
from streamheal.settings.load import load_settings


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "c.yaml").write_text(text, encoding)
        return load_settings(tmp_path / "c.yaml")

    return load


@pytest.mark.parametrize("text", ["", "# nothing\n", "heal:\nkafka:\n  client:\n"])
def test_an_empty_file_gives_the_defaults(load, text):
    assert load(text) == Settings()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(load, encoding):
    assert load("kafka:\r\n  group: é\r\n", encoding).kafka.group == "é"


def test_the_environment_overrides_the_file(load, monkeypatch):
    monkeypatch.setenv("STREAMHEAL_KAFKA__BOOTSTRAP", "b:1")
    monkeypatch.setenv("STREAMHEAL_KAFKA__CLIENT__SASL_PASSWORD", "007")
    monkeypatch.setenv("STREAMHEAL_HEAL__UPSTREAM_PLATFORMS", '[{"platform": "hive"}]')
    monkeypatch.setenv("STREAMHEAL_HEAL__STAMP_MATCH_TYPE", "true")
    monkeypatch.setenv("STREAMHEAL_SERVICE_HOST", "as Kubernetes sets it")
    settings = load("kafka: {bootstrap: 'a:1', group: g, client: {sasl.password: old, sasl.username: u}}")

    assert (settings.kafka.bootstrap, settings.kafka.group) == ("b:1", "g")
    assert settings.kafka.client == {"sasl.password": "007", "sasl.username": "u"}
    assert (settings.heal.platforms, settings.heal.stamp_match_type) == ({"hive"}, True)
    assert "007" not in repr(settings)


def test_a_mistyped_variable_is_refused(load, monkeypatch):
    monkeypatch.setenv("STREAMHEAL_KAFKA__BOOSTRAP", "b:1")
    with pytest.raises(SettingsError, match="nearest known one is 'bootstrap'"):
        load("")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kafak: {}", "'kafak'; the nearest known one is 'kafka'"),
        ("http: {port: x}", "http.port: Input should be a valid integer"),
        ("heal: {resolve_all_platforms: false}", "nothing would be healed"),
        ("topics: {output: MetadataChangeProposal_v1}", "topics.input and topics.output are both"),
        ("kafka: {client: {enable.auto.commit: true}}", "streamheal sets enable.auto.commit itself"),
        ("shadow: true\nshadow: false", "line 2, column 1: 'shadow' is given twice"),
        ("datahub: {server: 'gms:8080', token: hunter2}", "datahub.server: must be a URL"),
        ("datahub: {token: [hunter2]}", "datahub.token"),
        ("datahub:\n  token: 'hunter2", "line 2"),
        ("datahub:\n  token: *hunter2", "line 2, column 10: put quotes"),
        ("datahub:\n  token: !hunter2", "line 2, column 10: put quotes"),
        ("datahub:\n  token: !hunter2!x", "line 2, column 10: put quotes"),
        ("http: {port: !!int x}", "http.port: Input should be a valid integer"),
        ("topics: {audit_retention_days: inf}", "audit_retention_days: Input should be a finite number"),
        ("- a", "expected sections"),
    ],
)
def test_an_error_names_the_setting_and_no_secret(load, text, message):
    with pytest.raises(SettingsError, match=message) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


def test_the_output_may_be_the_input_where_the_relay_is_off(load):
    settings = load("relay: {enabled: false}\ntopics: {output: MetadataChangeProposal_v1}")
    assert settings.topics.output == settings.topics.input


@pytest.mark.parametrize("text", ["0123", "1.10", "12:30", "0x1F", "+7", "2024-01-31", "2024-13-45"])
def test_text_that_looks_like_a_number_or_a_date_stays_as_typed(load, text):
    settings = load(f"kafka:\n  group: {text}\n  client:\n    sasl.password: {text}")
    assert (settings.kafka.group, settings.kafka.client) == (text, {"sasl.password": text})


def test_a_number_may_be_spelled_in_the_usual_ways(load):
    kafka = load("kafka: {batch_size: 0100, drain_seconds: 1.50, client: {linger.ms: 1_000}}").kafka
    assert (kafka.batch_size, kafka.drain_seconds, kafka.client) == (100, 1.5, {"linger.ms": 1000})
