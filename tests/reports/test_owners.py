"""A report for one team: `--pipeline`, `--entity`, owners and links."""

import json
import re

import pytest
import yaml

from streamheal.analysis.estate import Estate
from streamheal.explain.subject import urn_in
from streamheal.lineage.proposal import Proposal
from streamheal.names.display import short
from streamheal.reports.model import ReportFilter
from streamheal.reports.selection import selects
from tests.heal.test_stubs import items_of
from tests.support.columns import store
from tests.support.metadata import STAMP, ds, table_of
from tests.support.stubs import described, job, runs, shows

REAL, WRONG = ds("hive:db.returns %28eu%29"), ds("hive:DB.RETURNS %28EU%29")
CHART, FLOW = "urn:li:chart:(looker,a %28b%29/c)", "urn:li:dataFlow:(airflow,load %28x%29,PROD)"
JOB, ANA, TEAM = job("load %28x%29"), "urn:li:corpuser:ana", "urn:li:corpGroup:data%20platform"


def owned(urn, owner):
    return [(urn, "ownership", {"owners": [{"owner": owner, "type": "DATAOWNER"}], "lastModified": STAMP})]


WRITES = [
    *described(REAL),
    (*shows("a %28b%29/c", WRONG, ds("hive:gone %28x%29"))[0], {"pipelineName": "looker-prod"}),
    *runs("load %28x%29", [WRONG], []),
    *owned(CHART, ANA),
    *owned(FLOW, TEAM),
]


@pytest.fixture(params=["files", "datahub"])
def report(request, streamheal, tmp_path):
    datahub, catalog = {"frontend_url": "https://me:secret@datahub.example/"}, ()
    if request.param == "files":
        (tmp_path / "all.json").write_text(json.dumps(items_of(WRITES)))
        catalog = "--catalog", tmp_path / "all.json"
    else:
        store(gms := request.getfixturevalue("gms"), items_of(WRITES))
        datahub["server"] = gms.url
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"datahub": datahub}))
    return lambda *arguments: streamheal("report", *arguments, *catalog, "--config", tmp_path / "c.yaml")


@pytest.mark.parametrize(
    ("arguments", "entities"),
    [
        (["--pipeline", "looker-*"], {CHART}),
        (["--pipeline", "airflow flow *"], {JOB}),
        (["--entity", JOB], {JOB}),
        (["--entity", short(CHART), "--entity", short(JOB)], {CHART, JOB}),
        (["--entity", JOB, "--entity", "urn:li:chart:*"], {CHART, JOB}),
    ],
)
def test_a_selection_narrows_every_count(report, arguments, entities):
    found = json.loads(report("--json", *arguments).stdout)
    assert {row["name"] for row in found["entities"]["rows"]} == entities
    assert found["aspects"] == found["writers"]["total"] == len(entities)


def test_a_writer_is_selected_by_its_name_as_shown():
    write = Proposal(
        "urn:li:dataJob:(urn:li:dataFlow:(airflow,load %28x%29,PROD),t)", "dataJobInputOutput", {}
    )
    assert selects(ReportFilter(pipelines=["airflow flow load (x) *"]), Estate([write], table_of([])))(write)
    assert not selects(ReportFilter(pipelines=["airflow flow load (y) *"]), Estate([write], table_of([])))(
        write
    )


def test_a_selection_that_matches_nothing_does_not_pass_a_gate(report):
    result = report("--pipeline", "looker-*", "--entity", JOB, "--fail-on-unresolved")
    assert (result.exit_code, "no lineage matches" in result.stderr) == (2, True)


def test_entities_and_writers_have_their_owners_and_a_task_has_its_flows(report):
    assert json.loads(report("--json").stdout)["owners"] == {
        "entities": {CHART: [ANA], JOB: [TEAM]},
        "writers": {"looker-prod": [ANA], "airflow flow load %28x%29 (PROD)": [TEAM]},
    }
    assert "Owners: data platform" in report().stdout


def test_a_link_leads_to_its_entity_and_holds_no_password(report):
    links = json.loads(report("--json").stdout)["links"]
    assert links[JOB].startswith("https://datahub.example/tasks/")
    assert [urn_in(link) for link in links.values()] == list(links)
    assert f'<a href="{links[CHART]}"' in report("--html").stdout


def test_names_are_decoded_except_in_what_is_to_be_copied(report):
    page = re.sub(r"<title>.*?</title>|<[^>]*>", "", report("--html").stdout)
    for text in (report().stdout, page):
        shown = [line for line in text.splitlines() if "streamheal explain" not in line]
        assert ([line for line in shown if "%28" in line], "returns (eu)" in text) == ([], True)
