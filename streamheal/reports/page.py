"""A report as one page of HTML, with no script and nothing to fetch."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from streamheal.analysis.causes import describe
from streamheal.analysis.remedies import settings_text
from streamheal.names.display import counted, decoded, short, visible
from streamheal.reports import display, picture, summary
from streamheal.reports.model import LineageReport

_WORDS = re.compile(r"([^\W_]+)")


def as_page(report: LineageReport) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(short=short, decoded=decoded, visible=visible, number="{:,}".format)
    page = templates.get_template("report.html").render(
        report=report,
        display=display,
        picture=picture,
        summary=summary,
        settings_text=settings_text,
        counted=counted,
        describe=describe,
        differences=differences,
    )
    return page.encode(
        "ascii", "xmlcharrefreplace"
    ).decode()  # so that it is right in any encoding of the output


def differences(before: str, after: str) -> list[tuple[str, bool]]:
    """The short name of `after` in pieces, each with whether it is a word that `before` lacks."""
    known = set(_WORDS.findall(short(before)))
    pieces = _WORDS.split(short(after))
    return [(piece, at % 2 == 1 and piece not in known) for at, piece in enumerate(pieces) if piece]
