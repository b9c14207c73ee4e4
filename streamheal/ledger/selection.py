"""Says which rewrites `history`, `undo` and `redo` are about."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache

from streamheal.ledger.audit import Audit
from streamheal.ledger.records import HeldRewrite
from streamheal.names.display import decoded, short, writer_name
from streamheal.names.globs import any_glob
from streamheal.names.urns import parse_dataset, table_of


@dataclass(frozen=True)
class Selection:
    """The rewrites that meet each condition given, by any one of its values. Times are epoch milliseconds."""

    rules: Collection[str] = ()
    """A rule, a label such as `quotes+case`, or the name of a rewrite or a pin."""
    platforms: Collection[str] = ()
    datasets: Collection[str] = ()
    """A URN, or in any letter case a name with or without its platform."""
    entities: Collection[str] = ()
    """A URN, or its short name."""
    pipelines: Collection[str] = ()
    """Globs on the writer as reports name it."""
    runs: Collection[str] = ()
    """Globs."""
    since: int | None = None
    until: int | None = None

    def matches(self, entity: str, each: Audit | HeldRewrite) -> bool:
        """What is not known of a rewrite meets no condition."""
        return (
            (self.since is None or (each.time is not None and each.time >= self.since))
            and (self.until is None or (each.time is not None and each.time < self.until))
            and (not self.pipelines or bool(self._pipeline(writer_name(each.pipeline, each.run))))
            and (not self.runs or (each.run is not None and bool(self._run(each.run))))
            and (not self.rules or any(name in self.rules for name in _rule_names(each)))
            and (not self.entities or entity in self.entities or short(entity) in self.entities)
            and (not self.platforms or any(map(self._on_platform, (each.before, each.after))))
            and (not self.datasets or any(map(self._in_dataset, (each.before, each.after))))
        )

    @cached_property
    def _pipeline(self) -> Callable[[str], object]:
        return any_glob(self.pipelines)

    @cached_property
    def _run(self) -> Callable[[str], object]:
        return any_glob(self.runs)

    @cached_property
    def _is_named(self) -> Callable[[str], bool]:
        wanted = {decoded(name).lower() for name in self.datasets}

        @lru_cache(100_000)
        def is_named(table: str) -> bool:
            dataset = parse_dataset(table)
            names = (dataset.name, f"{dataset.platform}:{dataset.name}", short(table)) if dataset else ()
            return table in self.datasets or any(decoded(name).lower() in wanted for name in names)

        return is_named

    def _on_platform(self, reference: str) -> bool:
        dataset = parse_dataset(table_of(reference))
        return dataset is not None and dataset.platform in self.platforms

    def _in_dataset(self, reference: str) -> bool:
        return reference in self.datasets or self._is_named(table_of(reference))


def _rule_names(each: Audit | HeldRewrite) -> list[object]:
    return [each.rule, *(each.rule or "").split("+"), each.source]
