"""A plan changes the given settings file, and leaves the rest of it as it is."""

import pytest
import yaml

from streamheal.plan.yaml_edits import YamlEditor
from tests.support.metadata import ds
from tests.support.plans import described, job

ITEMS = [
    *described(*(f"mssql:i.db.s.{table}" for table in "abc"), "glue:d.t", "glue:d.u"),
    job("read", [ds(f"mssql:db.s.{table}") for table in "abc"]),
    job("lake", [ds("hive:d.t"), ds("glue:`d`.`u`")], pipelineName="spark"),
]
GIVEN = """\
# Ours.
heal:
  rules: [case]  # the default
  rewrites:
  # Gone long ago.
  - name: old
    to_env: qa

  # Spark says hive.
  - {name: lake, pipeline: spark, to_platform: glue}  # ask the lake team
  # Nothing is pinned yet.
  pins:

# The broker.
kafka:
  bootstrap: "k:1"   # in the cluster
"""


def test_comments_and_order_stay_and_a_rule_goes_with_its_own_comment(plans, tmp_path):
    plans.run("plan", ITEMS, "--diff", "-o", tmp_path / "new.yaml", settings=GIVEN)
    lines = (tmp_path / "new.yaml").read_text().splitlines()
    assert [
        line
        for line in lines[: lines.index("kafka:") + 2]
        if not line.startswith(("  # E", "  # F", "  # a"))
    ] == [
        "# Ours.",
        "heal:",
        "  rules:  # the default",
        "    - case",
        "    - quotes",
        "  rewrites:",
        "",
        "  # Spark says hive.",
        "  - name: lake  # ask the lake team",
        "    pipeline: spark",
        "    always: true",
        "    to_platform: glue",
        "",
        "  - name: mssql-add-i",
        "    platform: mssql",
        "    env: PROD",
        "    starts_with: 'db.'",
        "    add_prefix: 'i.'",
        "  # Nothing is pinned yet.",
        "  pins:",
        "",
        "# The broker.",
        "kafka:",
        '  bootstrap: "k:1"   # in the cluster',
    ]


@pytest.mark.parametrize(
    "content",
    [
        GIVEN.encode("utf-8-sig"),
        GIVEN.encode("utf-16"),
        GIVEN.replace("\n", "\r\n").encode(),
        f"---\n{GIVEN}...\n".encode(),
        GIVEN.rstrip().encode(),
        yaml.dump(yaml.safe_load(GIVEN), default_flow_style=True).encode(),
        GIVEN.replace("pipeline: spark", "pipeline: &p spark").encode(),
        GIVEN.replace("name: old", "name: &p spark").replace("pipeline: spark", "pipeline: *p").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "markers", "no last line end", "flow", "anchor", "alias"],
)
def test_a_file_as_people_save_it_is_edited_as_a_clean_one_is(plans, streamheal, tmp_path, content):
    plans.yaml(ITEMS)
    (config := tmp_path / "own.yaml").write_bytes(content)
    arguments = "plan", "--diff", "--exit-code", "--catalog", tmp_path / "estate.json", "--config", config
    assert streamheal(*arguments, "-o", config).exit_code == 3
    written = yaml.safe_load(config.read_bytes())
    assert [each["name"] for each in written["heal"]["rewrites"]] == ["lake", "mssql-add-i"]
    assert (written["kafka"], streamheal(*arguments).exit_code) == ({"bootstrap": "k:1"}, 0)


def test_secrets_stay_only_in_the_file_that_had_them_and_a_diff_takes_nothing_from_the_environment(
    plans, tmp_path
):
    given, env = "datahub:\n  token: s3cret\n  server: http://127.0.0.1:1\n", {"STREAMHEAL_SHADOW": "true"}
    for output, has_secret in ((tmp_path / "other.yaml", False), (tmp_path / "given.yaml", True)):
        plans.run("plan", ITEMS, "--diff", "-o", output, settings=given, env=env)
        assert ("s3cret" in output.read_text(), "shadow" in output.read_text()) == (has_secret, False)


def test_what_a_person_adds_below_the_closing_comment_stays(plans):
    text = plans.yaml(ITEMS) + "\n# Mine.\nshadow: true\n"
    again = plans.yaml(ITEMS, settings=text)
    assert ("# Mine.\nshadow: true\n" in again, again.count("# Dry run")) == (True, 1)


@pytest.mark.parametrize(
    ("text", "new"),
    [
        ("a:\n  b: |\n    x\n    y\n", {"a": {"b": "x\ny\n", "c": 1}, "d": 2}),
        ("a:\n  b:\n    -\n      c: 1\n    - c: 2\n", {"a": {"b": [{"c": 2}]}}),
        ("a:\n  b:\n    - c: 1\n", {"a": {"b": []}}),
        ("a:\n  b: [1,\n      2]\n  c: 1\n", {"a": {"b": [1, 2, 3]}}),
        ("a:\nb: 1\n", {"a": {"c": [{"d": 1}]}, "b": 1}),
        ("# only a comment", {"a": {"b": 1}}),
    ],
)
def test_the_edited_text_says_what_it_should(text, new):
    lines = YamlEditor(text, lambda *_: ["# why"], lambda old, item: old == item).edited(
        yaml.safe_load(text) or {}, new
    )
    assert yaml.safe_load("\n".join([*lines, ""])) == new
