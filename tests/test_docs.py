import doctest
import re
from pathlib import Path

import pytest
import yaml

from streamheal.cli.main import cli
from streamheal.heal import Reason
from streamheal.lineage.locations import LOCATIONS
from streamheal.settings import Settings
from streamheal.settings.section import Section

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "streamheal"
DOCS = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *DOCS]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page_and_command():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in DOCS if f"({page.relative_to(ROOT)})" not in readme] == []
    assert [name for name in cli.list_commands(None) if f"`{name}" not in readme] == []


def test_every_setting_is_documented():
    own_pages = {"columns": "columns.md", "openlineage": "openlineage.md", "csv": "csv.md"}
    for name, value in Settings():
        page = (ROOT / "docs/reference" / own_pages.get(name, "settings.md")).read_text()
        for key in type(value).model_fields if isinstance(value, Section) else [None]:
            assert re.search(
                rf"\b{key}\b" if name in own_pages else f"`{name}.{key}`" if key else f"`{name}`", page
            ), (name, key)


@pytest.mark.parametrize("name", ["walkthrough.md", "reference/rules.md", "how-to/secure-kafka.md"])
def test_the_example_settings_are_valid(name):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL)
    assert [Settings.model_validate(yaml.safe_load(example)) for example in examples]


def test_every_aspect_and_reason_is_documented():
    page = (ROOT / "docs/reference/semantics.md").read_text()
    assert [name for name in [*LOCATIONS, *Reason] if f"`{name}`" not in page] == []


def test_the_api_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    result = doctest.testfile("docs/api.md", module_relative=False)
    assert (result.failed, result.attempted > 5) == (0, True)


def test_every_page_that_the_code_or_the_chart_names_exists():
    folders = ("streamheal", "helm", "scripts", "benchmarks")
    files = [
        each
        for name in folders
        for each in (ROOT / name).rglob("*")
        if each.suffix in (".py", ".yaml", ".txt")
    ]
    named = {path for each in files for path in re.findall(r"\bdocs/[\w/-]+\.md", each.read_text())}
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/reference/architecture.md"])
def test_every_source_file_that_a_guide_names_exists(page):
    named = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / page).read_text())
    assert named
    assert [path for path in named if not any((top / path).exists() for top in (ROOT, PACKAGE))] == []


def test_the_architecture_names_every_package():
    page = (ROOT / "docs/reference/architecture.md").read_text()
    packages = [each.parent.name for each in PACKAGE.glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}`" not in page] == []
