"""Turns a reference into the names to look for, in order. It knows no catalog."""

from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct

from streamheal.names.places import locate
from streamheal.names.rules import NAME_RULES
from streamheal.names.urns import DatasetUrn, parse_dataset
from streamheal.resolve.overrides import Context, Overrides, UserRule


class Candidate(Struct, frozen=True, gc=False):
    """One name that a reference may mean."""

    urn: DatasetUrn
    rules: tuple[str, ...] = ()
    """The rules that made it of the reference."""
    needs: str | None = None
    """A facet that the dataset must have."""
    account: str = ""
    """The storage account or server that the reference named, and `urn` may have lost."""
    source: UserRule | None = None


Line = list[Candidate]
"""The candidates that one rule leads to, the nearest first. The first candidate that matches wins."""


def rounds(
    urn: DatasetUrn, rules: Collection[str], overrides: Overrides, context: Context | None
) -> Iterator[list[Line]]:
    """The lines of candidates, in rounds. The first round with a match decides, and its lines must agree.

    Other spellings of the name come first, then the user's own rules, then what the name is a part of.
    """
    spellings = _extend([_start(urn, ())], rules, widens=False)
    yield [spellings]
    expressed = [[Candidate(dataset, ("expression",))] for dataset in overrides.expressed(urn, context)]
    yield [*expressed, *_rewritten(spellings, rules, overrides, context)]
    yield [_extend(spellings, rules, widens=True)[len(spellings) :]]


def always_rewritten(
    urn: DatasetUrn, rules: Collection[str], overrides: Overrides, context: Context | None
) -> list[Line]:
    """The lines of the rewrites that have `always: true`."""
    lines = _rewritten(_extend([_start(urn, ())], rules, widens=False), rules, overrides, context)
    return [line for line in lines if line[0].source and line[0].source.always]


def _rewritten(
    spellings: Line, rules: Collection[str], overrides: Overrides, context: Context | None
) -> list[Line]:
    """One line for each rewrite that selects any of the spellings."""
    lines: dict[UserRule, Line] = {}
    for each in spellings:
        for source, proposed in overrides.rewritten(each.urn, context):
            if _is_valid(proposed):
                start = _start(proposed, (*each.rules, "rewrite"), each.account, source)
                lines.setdefault(source, []).extend(_extend([start], rules, widens=False))
    return [_extend(line, rules, widens=True) for line in lines.values()]


def _start(
    urn: DatasetUrn, rules: tuple[str, ...], account: str = "", source: UserRule | None = None
) -> Candidate:
    if "://" in urn.name:
        account = locate(urn.platform, urn.name).account
    return Candidate(urn, rules, None, account, source)


def _extend(line: Iterable[Candidate], rules: Collection[str], *, widens: bool) -> Line:
    """`line`, then what each of the rules of one kind proposes for all that comes before it."""
    found: dict[DatasetUrn, Candidate] = {}
    for each in line:
        found.setdefault(each.urn, each)
    for name, rule in NAME_RULES.items():
        if name in rules and rule.widens == widens:
            for each in list(found.values()):
                platform, given, env = each.urn
                for proposed in rule.propose(platform, given):
                    if proposed == given:
                        continue
                    urn = DatasetUrn(platform, proposed, env)
                    if urn not in found and _is_valid(urn):
                        found[urn] = Candidate(
                            urn, (*each.rules, name), rule.needs or each.needs, each.account, each.source
                        )
    return list(found.values())


def _is_valid(urn: DatasetUrn) -> bool:
    return parse_dataset(str(urn)) == urn
