"""Checks that the datasets and columns which the user's own rules lead to exist."""

from collections.abc import Callable, Iterator

from streamheal.catalog import Table
from streamheal.gms.client import Gms
from streamheal.gms.datasets import load_datasets
from streamheal.gms.lookup import Lookup
from streamheal.heal import Healer, Reason, Resolution, Verdict
from streamheal.names.display import counted
from streamheal.names.urns import fold, parse_field
from streamheal.ops.checks.findings import CheckResult, Setup, ok, warn
from streamheal.resolve.overrides import pin_name, rename_name
from streamheal.runtime.following import read_catalog
from streamheal.settings import HealSettings

_MAX_LISTED = 20
_ADVICE = "Correct it, or ingest it."
_UNKNOWN = (Reason.INCOMPLETE_TABLE, Reason.LOOKUP_FAILED, Reason.SCHEMA_LOOKUP_FAILED)


def targets(setup: Setup) -> Iterator[CheckResult]:
    wanted = _targets(setup.settings.heal)
    if not wanted:
        yield ok("no pin, rename or path expression is set")
        return
    found = _resolved(wanted, _healer(setup))
    missing = _missing(found)
    yield from (warn(each, _ADVICE) for each in missing)
    if unknown := sum(each.reason in _UNKNOWN for _, each in found):
        yield warn(
            f"the catalog cannot tell whether {counted(unknown, 'target')} of your rules exist",
            "Set datahub.server, or run `streamheal catalog sync`.",
        )
    elif not missing:
        yield ok(f"the catalog has the {counted(len(wanted), 'target')} of your rules")


def missing_targets(heal: HealSettings, make_healer: Callable[[HealSettings], Healer]) -> list[str]:
    """The same warnings as sentences, for a command that has a catalog of its own."""
    found = _resolved(_targets(heal), make_healer(HealSettings(rules=heal.rules)))
    return [f"{each}. {_ADVICE}" for each in _missing(found)]


def _targets(heal: HealSettings) -> list[tuple[str, str]]:
    """Each rule's name, and the URN that it leads to."""
    return [
        *((pin_name(urn), pin.to) for urn, pins in heal.pinned().items() for pin in pins),
        *((rename_name(old), names[-1]) for old, names in heal.later_names().items()),
        *((f"paths[{index}]", each.dataset) for index, each in enumerate(heal.paths)),
    ]


def _resolved(wanted: list[tuple[str, str]], healer: Healer) -> list[tuple[str, Resolution]]:
    if healer.ask and wanted and not healer.table.coverage.whole:  # all at once
        healer.ask({key for _, urn in wanted if (key := fold((parse_field(urn) or (urn,))[0]))})
    return [(source, healer.resolve(urn)) for source, urn in wanted]


def _missing(found: list[tuple[str, Resolution]]) -> list[str]:
    missing = [
        f"heal.{source} leads to {each.reference}, which is not in the catalog"
        for source, each in found
        if each.verdict is Verdict.UNRESOLVED or each.reason in (Reason.NO_COLUMN, Reason.AMBIGUOUS_COLUMN)
    ]
    more = len(missing) - _MAX_LISTED
    return missing[:_MAX_LISTED] + [f"{more:,} more targets are not in the catalog"] * (more > 0)


def _healer(setup: Setup) -> Healer:
    """With the built-in rules alone, and every platform in scope."""
    settings, by_name = setup.settings, HealSettings(rules=setup.settings.heal.rules)
    if settings.datahub.server is None:
        return Healer(read_catalog(settings) if setup.exists(settings.topics.catalog) else Table(), by_name)
    gms, table = Gms(settings.datahub, retries=0), Table(has_gms=True)
    if not gms.aliases_ready():
        load_datasets(gms, table)
        return Healer(table, by_name)
    patient = settings.datahub.model_copy(update={"lookup_seconds": settings.datahub.timeout_seconds})
    return Healer(table, by_name, ask=Lookup(patient, table))
