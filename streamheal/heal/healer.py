"""Heals the references of one aspect, or resolves one reference."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from streamheal.catalog import Table
from streamheal.heal.loops import JOB_ASPECTS, job_loops
from streamheal.heal.rewriter import HealScope, HeldPairs, Pass, Rewriter
from streamheal.heal.written import Authors, Written, WrittenBy
from streamheal.lineage.locations import LOCATIONS, Location, locations_in_scope
from streamheal.names.globs import any_glob
from streamheal.names.urns import DATASET_PREFIX
from streamheal.resolve.merges import Merges
from streamheal.resolve.resolver import Resolver
from streamheal.resolve.results import Resolution, Rewrite
from streamheal.settings import HealSettings

Ask = Callable[[Collection[str]], None]
"""Asks GMS about case-folded URNs, and gives the table the answers that come in time. It never raises."""


class Healed(Struct, frozen=True, gc=False):
    """An aspect after healing, with what was found and done for each of its references."""

    aspect: Any
    changed: bool
    """Whether anything was rewritten or stamped. If not, `aspect` is the object that came in."""
    resolutions: list[Resolution]
    rewrites: list[Rewrite]
    watched: Sequence[Resolution] = ()
    """What else the result depends on: references that are out of scope, and the lineage of merged stubs."""

    @property
    def unanswered(self) -> set[str]:
        """The case-folded URNs that only GMS can settle."""
        return {key for each in (*self.resolutions, *self.watched) for key in each.unanswered}


class _Questioning(Protocol):
    """A result that may have questions for GMS."""

    @property
    def unanswered(self) -> Collection[str]: ...


_Result = TypeVar("_Result", bound=_Questioning)


class Healer:
    """Heals aspects against one table. For one thread. Each call sees the table as it stands then."""

    def __init__(
        self,
        table: Table,
        settings: HealSettings | None = None,
        *,
        ask: Ask | None = None,
        in_flight: bool = True,
        merges: Merges | None = None,
    ) -> None:
        self.table = table
        self.settings = settings or HealSettings()
        self.leaves_stubs, self.merges_stubs = self.settings.leaves_stubs, self.settings.merges_stubs
        merges = merges if merges and self.merges_stubs else Merges()
        self.resolver = Resolver(table, self.settings, merges, in_flight=in_flight)
        self.locations = locations_in_scope(self.settings)
        self.stamp = self.settings.stamp_match_type is True
        """Whether to write matchType. Under `auto`, set it once GMS is known to have the field."""
        self.marks = False
        """Whether a healed entry keeps its original URN in its properties, where it has any."""
        self.left_stubs: set[str] | None = None
        """Given a set, `resolve` adds each stub that a reference leaves."""
        self.ask = ask
        globs = self.settings.skip_pipelines
        self._skipped = any_glob(globs) if globs else None

    def skips(self, pipeline: str | None, run: str | None) -> bool:
        """Whether `skip_pipelines` names this pipelineName or runId."""
        return self._skipped is not None and any(name and self._skipped(name) for name in (pipeline, run))

    def heal(
        self,
        entity: str,
        aspect_name: str,
        aspect: Any,
        *,
        pipeline: str | None = None,
        undone: HeldPairs = (),
    ) -> Healed:
        """Heals an aspect given as parsed JSON, which it does not modify.

        Raises UnreadableError if the aspect has the wrong shape. It blocks only while it asks GMS.
        """
        written = Written(entity, aspect_name, aspect, Authors(WrittenBy(pipeline)))
        terms = Pass(undone, stamps=self.stamp, marks=self.marks)
        return self.with_answers(lambda: self.heal_references(written, terms))

    def resolve(
        self,
        reference: str,
        *,
        pipeline: str | None = None,
        entity: str = "",
        url: str | None = None,
        waits: bool = True,
    ) -> Resolution:
        """Resolves one dataset or schemaField URN. `entity` holds it, and only selects rewrites and pins.

        `url` is the storage URL that the URN was made from. `heal.paths` is then matched against it, with
        its scheme and account, and not against the name. With `waits`, a reference stays on a merged stub
        whose upstreams cannot be carried over yet.
        """
        resolver, context = self.resolver, self.resolver.overrides.context(pipeline, entity, url)

        def attempt() -> Resolution:
            resolver.refresh()
            return resolver.resolve(reference, context)

        found = self.with_answers(attempt)
        if not (found.left and waits):
            return found
        if self.left_stubs is not None:
            self.left_stubs.update(found.left)
        return resolver.unless_waiting(found)

    def merged_into(self, urn: str, pipeline: str | None) -> Resolution:
        """Resolves the dataset that holds some lineage, which may be a stub, as its writer means it."""
        return self.resolve(urn, pipeline=pipeline, entity=urn, waits=False)

    def mergeable(self) -> set[str]:
        """The datasets whose lineage may be carried over to another: stubs, old names and moved tables."""
        found = {
            *self.settings.renames,
            *(urn for urn in self.settings.pins if urn.startswith(DATASET_PREFIX)),
        }
        may_move = self.resolver.overrides.may_move
        return found.union(
            each.urn for each in self.table.datasets() if not each.is_detailed or may_move(each.urn)
        )

    def with_answers(self, compute: Callable[[], _Result]) -> _Result:
        """Runs `compute`. If its result has questions for GMS, asks them and runs it once more."""
        result = compute()
        if self.ask and (keys := result.unanswered):
            self.ask(keys)
            return compute()
        return result

    def terms(
        self, written: Written, holds: HeldPairs, scope: HealScope, standing: Sequence[Rewrite] = ()
    ) -> Pass:
        """The terms on which the settings have the references of this aspect's last writer healed."""
        is_skipped = self.skips(written.authors.last.pipeline, written.authors.last.run)
        return Pass(holds, "none" if is_skipped else scope, standing, frozenset(), self.stamp, self.marks)

    def heal_references(self, written: Written, terms: Pass) -> Healed:
        """Heals by what the table holds now, and asks nobody. Raises UnreadableError for the wrong shape."""
        name, aspect = written.aspect_name, written.aspect
        locations = self._everywhere(name) if terms.standing else self.locations.get(name, ())
        healed = self.rewrite(written, terms, lambda rewriter: rewriter.aspect(aspect, locations))
        if healed.rewrites and name in JOB_ASPECTS and (loops := job_loops(name, [aspect], healed.rewrites)):
            terms = replace(terms, loops=terms.loops | loops)
            return self.rewrite(written, terms, lambda rewriter: rewriter.aspect(aspect, locations))
        return healed

    def rewrite(self, written: Written, terms: Pass, walk: Callable[[Rewriter], Any]) -> Healed:
        """Makes one pass. `walk` leads the rewriter through `written.aspect`, and returns the result."""
        self.resolver.refresh()
        rewriter = Rewriter(self.resolver, written, terms)
        healed = walk(rewriter)
        watched = rewriter.watched if self.leaves_stubs else []
        return Healed(healed, healed is not written.aspect, rewriter.resolutions, rewriter.rewrites, watched)

    def _everywhere(self, aspect_name: str) -> list[Location]:
        """Also the locations that are out of scope, since a stored rewrite may stand in any."""
        in_scope = {each.path: each for each in self.locations.get(aspect_name, ())}
        # Without a pin, a reference to a job or a chart stays as it was written, so that needs no scope.
        return [
            in_scope.get(each.path) or (each if each.entities else each.out_of_scope())
            for each in LOCATIONS[aspect_name]
        ]


def left_by(resolutions: Iterable[Resolution]) -> set[str]:
    """The stubs and old names that these references leave, or wait to leave."""
    return {urn for each in resolutions for urn in each.left}
