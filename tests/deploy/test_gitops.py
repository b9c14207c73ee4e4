"""The chart as Argo CD renders it: by `helm template`, with the check as a hook of the first sync too."""

import os
import re
import shlex
import subprocess

import pytest
import yaml

from streamheal.settings import Settings
from tests.support.deployment import CHART, LAYOUT_NAMES, ROOT, helm, pod_of, render, run

NEEDS_SECRETS = {
    "secretEnv": {
        "STREAMHEAL_DATAHUB__TOKEN": {"name": "token", "key": "token"},
        "TZ": {"name": "never-needed", "key": "zone", "optional": True},
    },
    "envFrom": [{"secretRef": {"name": "variables"}}, {"configMapRef": {"name": "more"}}],
    "extraEnv": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "token", "key": "a"}}}],
    "extraVolumes": [{"name": "ca", "secret": {"secretName": "ca"}}, {"name": "x", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
}


def references(value):
    """Each reference to a Secret or a ConfigMap, as its name and whether it is optional."""
    if isinstance(value, dict):
        for kind in value.keys() & {"secretKeyRef", "secretRef", "secret", "configMapRef", "configMap"}:
            yield value[kind].get("name") or value[kind]["secretName"], value[kind].get("optional", False)
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from references(child)


def settings_in(objects):
    return Settings.model_validate(yaml.safe_load(objects["ConfigMap", "streamheal"]["data"]["config.yaml"]))


def test_the_check_has_a_deadline_and_starts_without_the_secrets_which_the_service_still_needs():
    objects = render(**NEEDS_SECRETS)
    job = objects["Job", "streamheal-check"]
    assert 0 < job["spec"]["activeDeadlineSeconds"] < 300, "before Helm's own time-out"
    assert {name for name, optional in references(job) if not optional} == {"streamheal-check"}
    needed = {name for name, optional in references(objects["Deployment", "streamheal"]) if not optional}
    assert needed == {"streamheal", "token", "variables", "more", "ca"}


def test_under_helm_upgrade_a_missing_secret_still_stops_the_upgrade():
    rendered = helm("template", "streamheal", "--is-upgrade", values=NEEDS_SECRETS).stdout
    (job,) = [each for each in yaml.safe_load_all(rendered) if each and each["kind"] == "Job"]
    assert {name for name, optional in references(job) if optional} == {"never-needed"}


@pytest.mark.parametrize("missing", [None, "token", "variables", "more", "ca"])
def test_the_check_is_left_out_only_while_a_secret_is_missing(tmp_path, missing):
    pod = pod_of(render(**NEEDS_SECRETS)["Job", "streamheal-check"])["spec"]
    (container,) = pod["containers"]
    volumes = {each["name"]: each for each in pod["volumes"]}
    for mount in container["volumeMounts"]:  # as the kubelet: a missing optional source is an empty folder
        (folder := tmp_path / mount["mountPath"].lstrip("/")).mkdir(parents=True)
        (folder / "..data").mkdir()
        for name, _ in references(volumes[mount["name"]]):
            if name not in (missing, "never-needed"):
                (folder / "key").touch()
    (fake := tmp_path / "streamheal").write_text('#!/bin/sh\necho "ran $*"; exit 2')
    fake.chmod(0o755)
    command = [part.replace("/needs/", f"{tmp_path}/needs/") for part in container["command"]]
    path = {"PATH": f"{tmp_path}:{os.defpath}"}
    ran = subprocess.run([*command, *container["args"]], env=path, capture_output=True, text=True)
    if missing:
        assert (ran.returncode, f"{missing} does not exist yet" in ran.stdout) == (0, True)
    else:
        assert (ran.returncode, ran.stdout) == (2, f"ran {' '.join(container['args'])}\n")


@pytest.mark.parametrize(
    ("base_path", "prefix"),
    [
        ({"enabled": True, "gms": "/datahub"}, "/datahub"),
        ({"enabled": True, "gms": "/"}, ""),
        ({"enabled": False, "gms": "/datahub"}, ""),
    ],
)
def test_the_built_in_registry_is_under_datahubs_base_path(base_path, prefix):
    kafka = {"bootstrap": {"server": "k:1"}, "schemaregistry": {"type": "INTERNAL"}}
    settings = settings_in(render(None, **{"global": {"kafka": kafka, "basePath": base_path}}))
    expected = f"http://streamheal-datahub-gms:8080{prefix}/schema-registry/api/"
    assert settings.kafka.schema_registry_url == expected


def test_glue_is_taken_from_datahubs_values_and_needs_no_registry_url():
    registry = {"type": "AWS_GLUE", "glue": {"region": "us-east-1", "registry": "datahub"}}
    values = {"global": {"kafka": {"bootstrap": {"server": "k:1"}, "schemaregistry": registry}}}
    assert settings_in(render(None, **values)).kafka.glue.model_dump() == registry["glue"]


@pytest.mark.parametrize("layout", [None, *LAYOUT_NAMES])
def test_the_msk_example_gives_the_pods_their_role(layout):
    objects = render(layout, **yaml.safe_load((ROOT / "helm/examples/msk.yaml").read_text()))
    kafka = settings_in(objects).kafka
    assert kafka.msk_iam.region == kafka.glue.region == "eu-west-1"
    account = pod_of(objects["Deployment", "streamheal"])["spec"]["serviceAccountName"]
    assert "eks.amazonaws.com/role-arn" in objects["ServiceAccount", account]["metadata"]["annotations"]


def test_the_documented_install_gives_the_pods_the_token_that_it_stores():
    page = (ROOT / "docs/how-to/deploy.md").read_text().replace("\\\n", "")
    secret, key = re.search(r"create secret generic (\S+) +--from-literal=(\w+)=", page).groups()
    name, _, *options = shlex.split(re.search(r"^helm install (.*)", page, re.MULTILINE)[1])
    options = [ROOT / each if each.startswith("helm/") else each for each in options]
    rendered = yaml.safe_load_all(run("helm", "template", name, CHART, *options).stdout)
    (workload,) = [each for each in rendered if each and each["kind"] == "Deployment"]
    variable = {
        "name": "STREAMHEAL_DATAHUB__TOKEN",
        "valueFrom": {"secretKeyRef": {"name": secret, "key": key}},
    }
    assert variable in pod_of(workload)["spec"]["containers"][0].get("env", ())
