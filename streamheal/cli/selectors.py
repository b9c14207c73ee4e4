"""The options by which `history`, `undo` and `redo` select rewrites."""

import re
import shlex
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import click

from streamheal.cli.options import Command
from streamheal.errors import SettingsError
from streamheal.names.urns import entity_type, parse_dataset, parse_field

if TYPE_CHECKING:
    from streamheal.ledger.selection import Selection
    from streamheal.settings import Settings
    from streamheal.undo.unmatched import MadeRewrite

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_KEYED_RULE = re.compile(r"\A(pins|renames)\[(.+)\]\Z", re.DOTALL)


def _epoch_ms(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"(\d{1,5})([smhdw])", text):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        else:
            moment = datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(
            "give a time such as 2026-01-31T14:00Z, or an age such as 90m or 2d"
        ) from None
    return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)


def _values(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """An empty one is mostly a shell variable that was not set."""
    if not all(each.strip() for each in given):
        raise click.BadParameter("it is empty")
    return given


def _names(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """A link becomes its URN. A URN that is malformed, or of the wrong kind, is refused."""
    if not _values(context, option, given):
        return ()
    from streamheal.explain.subject import is_urn_or_link, urn_in

    names = []
    for each in map(str.strip, given):
        try:
            urn = urn_in(each) if is_urn_or_link(each) else None
        except SettingsError as error:
            raise click.BadParameter(str(error)) from None
        if urn and option.name == "datasets" and not (parse_dataset(urn) or parse_field(urn)):
            raise click.BadParameter(f"this {entity_type(urn)} is no dataset: for its lineage, use --entity")
        names.append(urn or each)
    return tuple(names)


def _rules(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """A pin or a rename may be named as the tables show it, by the short name of its URN."""
    return tuple(_KEYED_RULE.sub(_with_urn, each) for each in _values(context, option, given))


def _with_urn(rule: re.Match[str]) -> str:
    from streamheal.explain.subject import spelled_out

    return f"{rule[1]}[{spelled_out(rule[2])}]"


_repeatable = partial(click.option, multiple=True, callback=_values)
_named = partial(click.option, multiple=True, callback=_names, metavar="URN")
_time = partial(click.option, callback=_epoch_ms, metavar="TIME")
_OPTIONS = {
    "datasets": _named("--dataset", "datasets", help="Rewrites from or to this dataset. Its name will do."),
    "entities": _named("--entity", "entities", help="Rewrites in this entity's lineage."),
    "pipelines": _repeatable("--pipeline", "pipelines", metavar="GLOB", help="Of what this pipeline wrote."),
    "runs": _repeatable("--run", "runs", metavar="GLOB", help="Of what this runId wrote."),
    "rules": _repeatable(
        "--rule", "rules", callback=_rules, metavar="NAME", help="By this rule, named rewrite or pin."
    ),
    "platforms": _repeatable("--platform", "platforms", metavar="NAME", help="From or to this platform."),
    "since": _time("--since", help="Made since: ISO 8601 (UTC by default), or an age such as 2h."),
    "until": _time("--until", help="Made before: as --since."),
}
SELECTORS = "--dataset, --entity, --pipeline, --run, --rule, --platform, --since or --until"


def explain_no_match(
    selection: "Selection", rewrites: Iterable[tuple[str, "MadeRewrite"]], noun: str = "audit record"
) -> None:
    """For a selection that found nothing: says which option is at fault. Only then are `rewrites` read."""
    from streamheal.names.display import visible
    from streamheal.undo.unmatched import has_names, unmatched

    if not has_names(selection):
        return
    missed = unmatched(selection, rewrites)
    for each in missed:
        flag = "--entity" if each.member == "entities" else f"--{each.member.removesuffix('s')}"
        line = f"No {noun} has {flag} {shlex.quote(each.value)}."
        if "*" in each.value and each.member not in ("pipelines", "runs"):
            line += " It takes no wildcards."
        if each.similar:
            line += f" Similar: {', '.join(map(shlex.quote, each.similar))}"
        click.echo(visible(line), err=True)
    if not missed:
        click.echo(f"Each name is in some {noun}, but none meets all the options.", err=True)


def explain_no_audit_record(settings: "Settings", selection: "Selection") -> None:
    """It reads the selection's span of time once more."""
    from streamheal.undo.history import in_span

    timed = (selection.since, selection.until) != (None, None)
    explain_no_match(selection, in_span(settings, selection), "audit record" + " of that time" * timed)


def selection_options(command: Command) -> Command:
    """Gives a command the options, and passes it their values as `selection`."""

    @wraps(command)
    def call(*arguments: Any, **own: Any) -> None:
        from streamheal.ledger.selection import Selection

        selection = Selection(**{name: own.pop(name) for name in _OPTIONS})
        if selection.since is not None and selection.until is not None and selection.since >= selection.until:
            raise click.UsageError(
                "--since must be earlier than --until. A date means its midnight, so for one whole day "
                "give the next as --until"
            )
        command(*arguments, selection=selection, **own)

    decorated: Command = call
    for option in reversed(_OPTIONS.values()):
        decorated = option(decorated)
    return decorated
