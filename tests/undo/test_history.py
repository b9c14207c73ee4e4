"""`streamheal history` on a real broker. The walk-through's test has it read what the service wrote."""

import json
import time
from contextlib import closing

import pytest

from scripts.local_kafka import free_port
from streamheal.kafka.clients import Clients
from streamheal.runtime.audit_trail import read_audit
from tests.support.audit import DAY, audit_record, write_audit
from tests.support.metadata import CHART, col, ds

REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")


@pytest.fixture
def history(world, streamheal):
    world.create("audit", 2, {"retention.ms": str(30 * DAY)})  # the default drops a week-old record
    return lambda *arguments: streamheal("history", *arguments, "--config", world.config())


@pytest.fixture
def nowhere(tmp_path):
    """Settings for a command that must stop before it connects."""
    address = f"127.0.0.1:{free_port()}"
    kafka = {"bootstrap": address, "schema_registry_url": f"http://{address}"}
    (tmp_path / "c.yaml").write_text(json.dumps({"kafka": kafka}))
    return tmp_path / "c.yaml"


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_each_option_selects_its_records_and_all_must_hold(world, history):
    now = int(time.time() * 1000)
    write_audit(
        world,
        audit_record(run="old", time=now - 9 * DAY),
        audit_record(run="chart", entity=CHART, pipeline="tableau-eu", rule="quotes+case"),
        audit_record(run="column", before=col(BROKEN, "ID"), after=col(REAL, "id")),
        audit_record(run="lake", before=ds("hive:a%28b%29"), after=ds("s3:a"), rule="rewrite", source="hive"),
        audit_record(run="dbt-2026_01_02-03_04_05", pipeline=None, before=ds("s3:B"), after=ds("s3:b")),
        audit_record(run="shadow", shadow=True),
    )
    world.send(b"not streamheal's", role="audit")
    for arguments, runs in {
        ("--dataset", REAL): "chart column old",
        ("--dataset", BROKEN, "--since", "2d"): "chart column",
        ("--dataset", ds("snowflake:Db.s.t")): "",
        ("--dataset", "Db.s.t", "--until", "8d"): "old",
        ("--dataset", "hive:a(b)"): "lake",
        ("--entity", CHART): "chart",
        ("--entity", f"https://datahub.example/chart/{CHART}/Lineage"): "chart",
        ("--dataset", f"https://datahub.example/dataset/{REAL}", "--since", "1w"): "chart column",
        ("--entity", "looker:view", "--platform", "hive"): "lake",
        ("--pipeline", "tableau-*", "--pipeline", "dbt (unnamed)"): "chart dbt-2026_01_02-03_04_05",
        ("--pipeline", "tableau"): "",
        ("--run", "c*"): "chart column",
        ("--rule", "quotes", "--rule", "hive"): "chart lake",
        ("--shadow",): "shadow",
    }.items():
        assert sorted(each["run"] for each in lines(history("--json", *arguments))) == runs.split(), arguments


def test_the_table_names_the_pin_and_says_what_it_leaves_out(world, history):
    odd = ds("snowflake:db.s.t%28old%29")
    write_audit(
        world,
        audit_record(time=1_800_000_001_000, before=odd, rule="pin", source=f"pins[{odd}]"),
        audit_record(time=1_800_000_000_000, pipeline="earlier"),
        audit_record(time=1_800_000_002_000, rule="case+stub+carried", after=ds("s3:raw"), by="repair"),
        audit_record(time=1_800_000_003_000, rule="removed", before=REAL, after=""),
        audit_record(shadow=True),
    )
    shown = history("--top", 3)
    assert [" ".join(line.split()) for line in shown.stdout.strip().splitlines()] == [
        "Time (UTC) By Pipeline Rule Rewrite",
        "2027-01-15 08:00:01 relay bi pin looker:view",
        "pins[snowflake:db.s.t(old)] snowflake:db.s.t(old)",
        "-> snowflake:db.s.t",
        "2027-01-15 08:00:02 repair bi case+stub+carried looker:view",
        "+ s3:raw",
        "from snowflake:DB.S.T",
        "2027-01-15 08:00:03 relay bi removed looker:view",
        "- snowflake:db.s.t",
    ]
    assert "4 rewrites. These are the newest 3" in shown.stderr
    assert "Another 1 in shadow: add --shadow" in shown.stderr
    assert "1 rewrite." in history("--rule", "pins[snowflake:db.s.t(old)]").stderr
    assert "kept for 30 days" in history("--rule", "mistyped").stderr


def test_the_summary_counts_a_reference_once_however_often_it_was_sent(world, history):
    write_audit(
        world,
        *(audit_record(time=n) for n in (7, 9, 8)),
        audit_record(entity=CHART, time=1),
        audit_record(rule="rewrite", source="moved", time=2),
    )
    assert [tuple(row.values()) for row in lines(history("--summary", "--json"))] == [
        ("bi", "case", None, 2, 2, 4, 9),
        ("bi", "rewrite", "moved", 1, 1, 1, 2),
    ]


@pytest.mark.parametrize("form", [[], ["--summary"], ["--json"]])
def test_what_a_producer_wrote_cannot_steer_the_terminal(world, history, form):
    odd = "[red]x[/]\x1b[2J\x9b\u202e\r"
    write_audit(world, audit_record(entity=ds(f"s3:{odd}"), before=odd, pipeline=odd, run=odd, source=odd))
    printed = history(*form).stdout
    assert "[red]x[/]" in printed
    assert printed.replace("\n", "").isprintable()


def test_a_span_of_time_is_found_without_reading_the_rest(world, history):
    now = int(time.time() * 1000)
    write_audit(world, *(audit_record(time=now - days * DAY, run=str(days)) for days in (6, 5, 4, 3, 2, 1)))
    with closing(Clients(world.settings().kafka)) as clients:
        read = lambda *span: [each.run for each in read_audit(clients, world.topics["audit"], *span)]  # noqa: E731
        assert read(now - 4 * DAY, now - 3 * DAY) == ["4", "3"]
        assert read(now) == []
        assert len(read(-1)) == 6


def test_where_nothing_matches_it_names_the_option_at_fault_and_what_was_meant(world, history):
    write_audit(world, audit_record(pipeline="superset"), audit_record(entity=CHART, rule="quotes"))
    for arguments, said in {
        ("--pipeline", "supreset", "--rule", "case"): "has --pipeline supreset. Similar: superset",
        ("--dataset", "s.t"): "has --dataset s.t. Similar: snowflake:DB.S.T, snowflake:db.s.t",
        ("--entity", "looker:v*"): "has --entity 'looker:v*'. It takes no wildcards. Similar: looker:view",
        ("--platform", "Snowflake"): "has --platform Snowflake. Similar: snowflake",
        ("--run", "bi-1", "--until", "1d"): "of that time has --run bi-1.",
    }.items():
        assert history(*arguments).stderr.splitlines()[2:] == [f"No audit record {said}"]
    assert "none meets all the options" in history("--pipeline", "superset", "--rule", "quotes").stderr


@pytest.mark.parametrize("command", ["history", "undo", "redo"])
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--since", "tuesday"], "give a time"),
        (["--since", "1d", "--until", "2d"], "must be earlier"),
        (["--since", "2026-03-03", "--until", "2026-03-03"], "for one whole day"),
        (["--pipeline", ""], "it is empty"),
        (["--dataset", "urn:li:dataset:(snowflake,db.s.t)"], "names no dataset"),
        (["--dataset", CHART], "use --entity"),
        (["--entity", "urn:li:Chart:(looker,1)"], "is it 'chart'?"),
    ],
)
def test_an_option_that_can_select_nothing_is_refused(streamheal, nowhere, command, arguments, said):
    result = streamheal(command, *arguments, "--config", nowhere)
    assert (result.exit_code, said in result.stderr) == (2, True)
