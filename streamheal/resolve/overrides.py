"""The user's own rules, ready to run: `paths`, `rewrites`, `pins` and `never`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from streamheal.names.globs import PathIndex, any_glob, url_segments
from streamheal.names.places import PATH_PLATFORMS, locate, platforms_of
from streamheal.names.platforms import spellings
from streamheal.names.urns import DatasetUrn, parse_dataset
from streamheal.resolve.results import Reason, Resolution, Verdict
from streamheal.resolve.writers import Writers
from streamheal.settings.heal import HealSettings, RewriteRule

# DataHub's `s3` names stand for s3:// URLs, and an expression's scheme matches literally.
_ONLY_FOR_URLS = ("s3a://", "s3n://")
_FEW = 3
"""So many rewrites are quicker tried in turn than together."""


class Context(NamedTuple):
    """What a result depends on besides the reference and the catalog."""

    writers: frozenset[str] = frozenset()
    """The limits that the reference's writer meets, by their ids."""
    url: str | None = None


_NO_CONTEXT = Context()


class UserRule(NamedTuple):
    """Which rewrite or pin proposed a name."""

    name: str
    writer: str | None
    """The id of its limits, if it has any."""
    always: bool
    """Whether it holds even where the name as written is a real table."""


def rewrite_name(index: int, rule: RewriteRule) -> str:
    """What audit, metrics and `explain` call a rewrite."""
    return rule.name or f"rewrites[{index}]"


def pin_name(urn: str) -> str:
    return f"pins[{urn}]"


def rename_name(old: str) -> str:
    return f"renames[{old}]"


class Overrides:
    """Applies the user's own rules to a reference."""

    def __init__(self, settings: HealSettings) -> None:
        self._never = any_glob(glob.lower() for glob in settings.never) if settings.never else None
        self._writers = Writers()
        self._rewrites = [
            (
                rule,
                _substitution(rule),
                UserRule(rewrite_name(index, rule), self._writers.add(rule), rule.always),
            )
            for index, rule in enumerate(settings.rewrites)
        ]
        self._pins = {
            urn: [(pin.to, UserRule(pin_name(urn), self._writers.add(pin), pin.always)) for pin in pins]
            for urn, pins in settings.pinned().items()
        }
        self._rewrites_for = lru_cache(maxsize=1024)(self._select_rewrites)
        self._has_paths = bool(settings.paths)
        paths = [(each.expression, urn) for each in settings.paths if (urn := parse_dataset(each.dataset))]
        self._by_url = PathIndex((url_segments(expression), urn) for expression, urn in paths)
        self._by_name = PathIndex(
            (_name_segments(platform, expression), urn)
            for expression, urn in paths
            if not expression.startswith(_ONLY_FOR_URLS)
            for platform in platforms_of(expression)
            if platform in PATH_PLATFORMS
        )
        self.has_always = settings.has_always
        self.has_pins = bool(self._pins)
        self.has_limits = bool(self._writers.ids)

    def context(self, pipeline: str | None, entity: str, url: str | None = None) -> Context | None:
        """None where neither the writer nor the URL makes a difference."""
        writers = self._writers.of(pipeline, entity)
        return Context(writers, url) if writers or (url and self._has_paths) else None

    def pin(self, reference: str, context: Context | None) -> tuple[str, UserRule] | None:
        """The first pin of the reference whose limits are met."""
        writers = context.writers if context else ()
        return next((pin for pin in self._pins.get(reference, ()) if pin[1].writer in (None, *writers)), None)

    def pins_of(self, reference: str) -> list[tuple[str, UserRule]]:
        """All its pins, whatever their limits."""
        return self._pins.get(reference, [])

    def of_any_writer(self) -> Context:
        """A context that meets the limits of every rule."""
        return Context(frozenset(self._writers.ids))

    def may_move(self, dataset: str) -> bool:
        """Whether a rewrite with `always` selects this dataset, for any writer."""
        urn = parse_dataset(dataset) if self.has_always else None
        return urn is not None and any(rule.always for rule, _ in self.rewritten(urn, self.of_any_writer()))

    def unless_forbidden(self, found: Resolution) -> Resolution:
        """Withholds a rewrite if `never` names either end of it, or the table of either, in any case."""
        if self._never is None or found.verdict is not Verdict.NORMALIZED:
            return found
        urns = {urn.lower() for urn in (found.reference, found.urn, found.table, found.dataset) if urn}
        return found.withheld(Reason.NEVER) if any(map(self._never, urns)) else found

    def may_propose(self, urn: DatasetUrn, context: Context | None) -> bool:
        """False if neither `expressed` nor `rewritten` can find anything for this platform and writer."""
        writers = (context or _NO_CONTEXT).writers
        return self._has_paths or bool(self._rewrites and self._rewrites_for(urn.platform, writers))

    def at_url(self, url: str) -> list[DatasetUrn]:
        """The datasets of the most specific expressions that cover `url`."""
        return sorted(set(self._by_url.best(url_segments(url))))

    def expressed(self, urn: DatasetUrn, context: Context | None) -> list[DatasetUrn]:
        """The same for a reference. Between equals, a dataset of its own environment goes first."""
        if not self._has_paths:
            return []
        url = (context and context.url) or urn.name
        if "://" in url:
            found = self.at_url(url)
        else:
            found = sorted(set(self._by_name.best(_name_segments(urn.platform, urn.name))))
        return [each for each in found if each.env == urn.env] or found

    def rewritten(self, urn: DatasetUrn, context: Context | None) -> Iterator[tuple[UserRule, DatasetUrn]]:
        """What each rewrite that selects `urn` makes of it, in the order of the settings."""
        selected = self._rewrites_for(urn.platform, (context or _NO_CONTEXT).writers)
        if len(selected) > _FEW:
            selected = selected.intersection(self._matching(urn.name))
        for index in sorted(selected):
            rule, substitute, source = self._rewrites[index]
            if rule.env in (None, urn.env) and (name := substitute(urn.name)):
                platforms = [each for given in rule.to_platforms for each in reversed(spellings(given))]
                for platform in platforms or [urn.platform]:
                    yield source, DatasetUrn(platform, name, rule.to_env or urn.env)

    def _select_rewrites(self, platform: str, writers: Collection[str]) -> set[int]:
        """The positions of the rewrites that apply to a platform and a writer."""
        return {
            index
            for index, (rule, _, source) in enumerate(self._rewrites)
            if (rule.platform or platform).lower() == platform.lower()
            and (source.writer is None or source.writer in writers)
        }

    @cached_property
    def _matching(self) -> Callable[[str], Sequence[int]]:
        from streamheal.names.patterns import matching

        return matching([rule.pattern for rule, _, _ in self._rewrites])


def _name_segments(platform: str, name: str) -> list[str]:
    # Located as a folder, so that no segment is taken for a file and has its extension put in lower case.
    return [platform, *locate(platform, f"{name}/_").name.split("/")[:-1]]


def _substitution(rule: RewriteRule) -> Callable[[str], str | None]:
    from streamheal.names.patterns import substitution  # loads RE2, which most runs do without

    substitute = substitution(rule.pattern, rule.template, every=rule.replace_all)
    if excluded := {name.lower() for name in rule.exclude}:
        return lambda name: None if name.lower() in excluded else substitute(name)
    return substitute
