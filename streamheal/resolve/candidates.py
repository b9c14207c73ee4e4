"""Turns a reference into the names to look for, in order. It knows no catalog."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from streamheal.names.places import locate
from streamheal.names.rules import NAME_RULES
from streamheal.names.urns import DatasetUrn, parse_dataset
from streamheal.resolve.overrides import Context, Overrides, UserRule


class Candidate(NamedTuple):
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
"""Ever further readings of one name. The first that finds anything speaks for the line."""


def rounds(
    urn: DatasetUrn, rules: Collection[str], overrides: Overrides, context: Context | None
) -> Iterator[list[Line]]:
    """The first round that finds anything decides, and its lines must agree.

    Other spellings of the name come first, then the user's own rules, then what the name is a part of.
    """
    spellings = _extend([_start(urn, ())], rules, widens=False)
    yield [spellings]
    rewritten: dict[UserRule, Line] = {}
    for each in spellings:
        for source, proposed in overrides.rewritten(each.urn, context):
            if _is_valid(proposed):
                start = _start(proposed, (*each.rules, "rewrite"), each.account)._replace(source=source)
                rewritten.setdefault(source, []).extend(_extend([start], rules, widens=False))
    yield [
        *([Candidate(dataset, ("expression",))] for dataset in overrides.expressed(urn, context)),
        *(_extend(line, rules, widens=True) for line in rewritten.values()),
    ]
    yield [_extend(spellings, rules, widens=True)[len(spellings) :]]


def _start(urn: DatasetUrn, rules: tuple[str, ...], account: str = "") -> Candidate:
    return Candidate(
        urn, rules, None, locate(urn.platform, urn.name).account if "://" in urn.name else account
    )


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
                    urn = DatasetUrn(platform, proposed, env)
                    if urn not in found and _is_valid(urn):
                        found[urn] = Candidate(
                            urn, (*each.rules, name), rule.needs or each.needs, each.account, each.source
                        )
    return list(found.values())


def _is_valid(urn: DatasetUrn) -> bool:
    return parse_dataset(str(urn)) == urn
