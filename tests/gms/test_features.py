"""A GMS that is too old for a feature."""

import json
from pathlib import Path

import pytest

from streamheal.errors import TryAgainError
from streamheal.gms.client import Gms
from streamheal.settings.service import DataHubSettings
from tests.support.metadata import VIEW


def make_old(gms, version, status=404):
    """Takes away the routes that came after this version."""
    since = {"batchGet": "v0.14", "entity/scroll": "v0.15", "relationship/scroll": "v1.6"}
    lacking = tuple(route for route, first in since.items() if version < first)
    gms.version, gms.fault = version, lambda call: call.path.endswith(lacking) and (status, {})


@pytest.mark.parametrize("status", [404, 405, 500])
@pytest.mark.parametrize("command", ["report", "plan"])
def test_a_command_says_once_which_version_it_needs(gms, streamheal, tmp_path, command, status):
    make_old(gms, "v0.14.1", status)
    (config := tmp_path / "c.yaml").write_text(json.dumps({"datahub": {"server": gms.url}}))
    result = streamheal(command, "--config", config)
    assert result.exit_code == 1
    assert result.stderr.count("is v0.14.1, and the entity scroll needs DataHub 0.15 or newer") == 1


def test_an_error_of_a_server_that_is_new_enough_is_not_blamed_on_its_version(gms):
    gms.fault = lambda call: call.path != "/config" and (404, {"message": "gone"})
    with pytest.raises(TryAgainError, match=r"answered 404: gone$"):
        Gms(DataHubSettings(server=gms.url)).referrers(VIEW)


@pytest.mark.parametrize(
    ("version", "settings", "expected"),
    [
        ("v1.7.0", {"heal": {"stubs": "retire"}}, ["ok"]),
        ("v1.3.0", {}, ["ok"]),
        ("v1.3.0", {"heal": {"stubs": "retire"}}, ["fail"]),
        ("v0.14.1", {"repair": {"enabled": True}}, ["warn"]),
        ("v0.13.3", {"repair": {"enabled": True}}, ["warn", "fail", "warn"]),
    ],
)
def test_check_judges_the_version_by_what_the_settings_use(
    world, gms, streamheal, version, settings, expected
):
    make_old(gms, version)
    result = streamheal("check", "--json", "--config", world.config(datahub={"server": gms.url}, **settings))
    findings = json.loads(result.stdout)["findings"]
    found = [each for each in findings if each["check"] == "versions"]
    assert [each["status"] for each in found] == expected
    assert all(version in each["message"] for each in found)
    assert "fail" not in [each["status"] for each in findings if each["check"] == "gms"]


def test_check_tries_each_route_where_the_version_says_nothing(world, gms, streamheal):
    make_old(gms, "v1.3.0")
    gms.version = None
    config = world.config(datahub={"server": gms.url}, heal={"stubs": "retire"})
    assert "fail  versions" in streamheal("check", "--config", config).stdout


def test_repair_does_not_start_on_a_gms_that_would_ignore_its_conditions(world, gms):
    make_old(gms, "v0.13.3")
    service = world.start(datahub={"server": gms.url}, repair={"enabled": True})
    assert service.exit_code() == 1
    assert service.log.count("conditional write needs DataHub 0.14 or newer") == 1


def test_the_docs_give_the_version_of_each_feature():
    from streamheal.gms.features import FEATURES

    page = (Path(__file__).parents[2] / "docs/how-to/check.md").read_text().lower()
    assert [each for each in FEATURES if f"| {each.name.lower()} | {each.since_text} |" not in page] == []
