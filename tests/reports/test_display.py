import json
from html.parser import HTMLParser

import pytest

from streamheal.names.display import short
from streamheal.reports.display import share
from tests.support.metadata import JOB, col, ds, item
from tests.support.reports import Reports, chart

MARKUP = "<script>x</script>\"'><img src=x>[bold]:smile:{{7*7}}"
CONTROLS = "\x1b[2J\x9b\r\n\u202e\x00"
SPELLED_OUT = r"\x1b[2J\x9b\r\n\u202e\x00"


@pytest.fixture
def reports(streamheal, tmp_path):
    return Reports(streamheal, tmp_path)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def report_with(reports, name, *arguments):
    """`name` as a platform, a pipeline, an entity, a healed reference, a near miss and a column."""
    table = f"hive:{name}"
    references = ds(f"{table}A"), ds(f"{table}a", "QA"), ds(f"{name.replace(':', '')}:t")
    items = [
        chart(*references, entity=f"urn:li:chart:(a,{name})", pipelineName=name),
        item(JOB, "dataJobInputOutput", {"inputDatasetFields": [col(f"{table}a", f"{name}x")]}),
    ]
    return reports.report(items, *arguments, catalog={f"{table}a": [f"{name}y"]}).stdout


def test_names_stay_text_in_the_page(reports):
    page = Page(report_with(reports, MARKUP + CONTROLS, "--html"))
    plain = Page(report_with(reports, "a/plain", "--html"))

    def structure(page):
        return sorted((tag, sorted(attributes)) for tag, attributes in page.elements if tag != "mark")

    assert structure(page) == structure(plain)
    assert page.text.count(MARKUP + SPELLED_OUT) >= 8
    assert page.text.replace("\n", "").isprintable()


def test_the_page_fetches_nothing_and_its_bars_are_to_scale(reports):
    html = reports.report(
        [chart(ds("a:t"), ds("a:T"), ds("a:x"), ds("a:y"))], "--html", catalog=["a:t"]
    ).stdout
    elements = Page(html).elements
    assert not [tag for tag, attributes in elements if tag == "script" or {"src", "href"} & set(attributes)]
    assert "url(" not in html
    assert html.isascii()
    assert "default-src 'none'" in html
    widths = [(each["class"], each["style"]) for _, each in elements if "style" in each]
    assert widths[:3] == [
        ("exact", "width: 33.33%"),
        ("unchecked", "width: 66.67%"),
        ("exact", "width: 33.33%"),
    ]
    assert widths[6:9] == [
        ("unresolved", "width: 50.00%"),
        ("healable", "width: 25.00%"),
        ("exact", "width: 25.00%"),
    ]


def test_names_stay_text_in_a_terminal(reports):
    name = "[bold]:smile:" + CONTROLS
    explained = reports.run("explain", ds(f"hive:{name}"), catalog=[ds(f"hive:{name}", "DEV")]).stdout
    for text in (report_with(reports, name, "--details"), explained):
        assert text.count("[bold]:smile:" + SPELLED_OUT) >= 2
        assert text.replace("\n", "").isprintable()


def test_json_keeps_names_exactly_and_is_safe_to_print(reports):
    text = report_with(reports, "é" + CONTROLS, "--json")
    assert json.loads(text)["pipelines"]["rows"][0]["name"] == "é" + CONTROLS
    assert text.isascii()


@pytest.mark.parametrize("arguments", [["--details"], ["--json"], ["--html"]])
def test_half_a_surrogate_pair_in_a_name_is_spelled_out(reports, arguments):
    result = reports.report([chart(ds("hive:a\ud800"), pipelineName="\udc00")], *arguments)
    assert r"a\ud800" in result.stdout.replace("\\\\", "\\")


@pytest.mark.parametrize("arguments", [[], ["--html"]])
def test_no_lineage_is_not_called_healthy(reports, arguments):
    text = reports.report([], *arguments).stdout
    assert "No lineage references were found" in text
    assert "empty." in text


@pytest.mark.parametrize("arguments", [["--details"], ["--html"]])
def test_a_malformed_reference_is_shown_whole_and_is_not_sent_to_explain(reports, arguments):
    aspect = {"inputDatasetFields": [ds("hive:t")]}
    text = reports.report([item(JOB, "dataJobInputOutput", aspect)], *arguments).stdout
    assert (ds("hive:t") in text, "streamheal explain" in text) == (True, False)


def test_a_narrow_terminal_gets_colour_and_no_name_is_cut(streamheal, reports):
    path = reports.write("in.json", [chart(ds(f"hive:{'z' * 200}"))])
    env = {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "60", "NO_COLOR": None}
    text = streamheal("report", "--details", "--catalog", path, env=env).stdout
    tables = text.split("streamheal explain")[1].partition("\n")[2]
    assert "\x1b[" in tables
    assert (tables.count("z"), "z" * 60 in tables) == (200, False)


@pytest.mark.parametrize(
    ("urn", "name"),
    [
        (col(ds("hive:d.t", "DEV"), "a.b"), "hive:d.t (DEV) {a.b}"),
        ("urn:li:chart:(looker,1)", "chart:(looker,1)"),
        ("urn:li:dataset:(hive,t)", "urn:li:dataset:(hive,t)"),
    ],
)
def test_a_short_name_keeps_every_part(urn, name):
    assert short(urn) == name


def test_a_share_never_rounds_to_none_or_all():
    assert [share(n, 1000) for n in (0, 1, 500, 999, 1000)] == ["0%", "<1%", "50%", ">99%", "100%"]
