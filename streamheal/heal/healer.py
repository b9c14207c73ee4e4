"""Heals one aspect, or resolves one reference."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from msgspec import Struct

from streamheal.catalog import Table
from streamheal.catalog.records import Fact
from streamheal.heal.loops import JOB_ASPECTS, Loops, job_loops
from streamheal.heal.rewriter import Rewriter, Undone
from streamheal.lineage.locations import locations_in_scope
from streamheal.names.globs import any_glob
from streamheal.names.urns import FIELD_PREFIX
from streamheal.resolve.overrides import Context
from streamheal.resolve.resolver import Resolver
from streamheal.resolve.results import Reason, Resolution, Rewrite
from streamheal.settings import HealSettings

Ask = Callable[[Collection[str]], None]
"""Asks GMS about some keys, and gives the table whatever answers come in time. It never raises."""


class Healed(Struct, frozen=True, gc=False):
    """An aspect after healing, with what was found and done for each of its references."""

    aspect: Any
    changed: bool
    """Whether anything was rewritten or stamped. If not, `aspect` is the object that came in."""
    resolutions: list[Resolution]
    rewrites: list[Rewrite]
    watched: Sequence[Resolution] = ()
    """The references that are out of scope, as they would resolve."""


class Healer:
    """Heals aspects against one table. For one thread. Each call sees the table as it stands then."""

    def __init__(
        self,
        table: Table,
        settings: HealSettings | None = None,
        *,
        ask: Ask | None = None,
        in_flight: bool = True,
        waits_for_carrying: bool = False,
    ) -> None:
        """With `waits_for_carrying`, references stay on a stub with upstreams until `note_carried`."""
        self.table = table
        self.settings = settings or HealSettings()
        self.resolver = Resolver(
            table, self.settings, in_flight=in_flight, waits_for_carrying=waits_for_carrying
        )
        self.locations = locations_in_scope(self.settings)
        self.stamp = self.settings.stamp_match_type is True
        """Whether to write matchType. Under `auto`, set it once GMS is known to have the field."""
        self.leaves_stubs = self.settings.leaves_stubs
        self.notes: list[Fact] = []
        """What it has noted of stubs. A service takes these out, and tells the other replicas."""
        self.left_stubs: set[str] | None = None
        """Given a set, it adds each stub that a reference leaves."""
        self.ask = ask
        globs = self.settings.skip_pipelines
        self._skipped = any_glob(globs) if globs else None

    def skips(self, pipeline: str | None, run: str | None) -> bool:
        """Whether `skip_pipelines` names this pipelineName or runId."""
        return self._skipped is not None and any(name and self._skipped(name) for name in (pipeline, run))

    def heal(
        self, entity: str, aspect_name: str, aspect: Any, *, pipeline: str | None = None, undone: Undone = ()
    ) -> Healed:
        """Heals an aspect given as parsed JSON, which it does not modify.

        Raises UnreadableError if the aspect has the wrong shape. It blocks only in `ask`.
        """
        locations = self.locations.get(aspect_name)
        if locations is None:
            return Healed(aspect, False, [], [])

        def walk(rewriter: Rewriter) -> Any:
            return rewriter.aspect(aspect, locations)

        healed = self.rewrite(entity, aspect, walk, pipeline, undone)
        if (
            healed.rewrites
            and aspect_name in JOB_ASPECTS
            and (loops := job_loops(aspect_name, [aspect], healed.rewrites))
        ):
            return self.rewrite(entity, aspect, walk, pipeline, undone, loops)
        return healed

    def rewrite(
        self,
        entity: str,
        given: Any,
        walk: Callable[[Rewriter], Any],
        pipeline: str | None,
        undone: Undone,
        loops: Loops = frozenset(),
    ) -> Healed:
        """Runs `walk` over `given`, and runs it again if GMS had to be asked about a reference."""
        ask = self.ask
        while True:
            self.resolver.refresh()
            rewriter = Rewriter(self.resolver, self.settings, entity, pipeline, self.stamp, undone)
            rewriter.loops = loops
            healed = walk(rewriter)
            watched = rewriter.watched if self.leaves_stubs else []
            if not (ask and (keys := unanswered(rewriter.resolutions + watched))):
                break
            ask(keys)
            ask = None
        if self.leaves_stubs:
            self._note_stubs(rewriter.resolutions + watched)
        return Healed(healed, healed is not given, rewriter.resolutions, rewriter.rewrites, watched)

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
        its scheme and account, and not against the name.
        """
        context = self.resolver.overrides.context(pipeline, entity, url)
        found = self._resolve(reference, context, waits)
        if self.ask and found.unanswered:
            self.ask(found.unanswered)
            found = self._resolve(reference, context, waits)
        if self.leaves_stubs:
            self._note_stubs([found])
        return found

    def merged_into(self, urn: str, pipeline: str | None) -> Resolution:
        """Resolves the dataset that holds some lineage, which may be a stub, as its writer means it."""
        return self.resolve(urn, pipeline=pipeline, entity=urn, waits=False)

    def mergeable(self) -> set[str]:
        """The datasets whose lineage may be carried over to another: the table's stubs, and old names."""
        return {each.urn for each in self.table.datasets() if not each.described}.union(self.settings.renames)

    def note_carried(self, merged: Resolution, aspect_name: str) -> None:
        """Says that a stub's aspect is being carried, so that all references may leave the stub."""
        for note in (merged.writer, merged.urn if aspect_name == "upstreamLineage" else None):
            self.notes += self.table.note(merged.reference, note) if note else []

    def _resolve(self, reference: str, context: Context | None, waits: bool) -> Resolution:
        resolver = self.resolver
        resolver.refresh()
        if not reference.startswith(FIELD_PREFIX):
            return (resolver.dataset if waits else resolver.without_waiting)(reference, context)
        found = resolver.column(reference, context)
        if (
            not waits
            and found.table
            and resolver.dataset(found.table, context).reason is Reason.STUB_HAS_UPSTREAMS
        ):
            return resolver.column_of(resolver.without_waiting(found.table, context), reference)
        return found

    def _note_stubs(self, resolutions: Iterable[Resolution]) -> None:
        for each in resolutions:
            if each.table and (each.stub or each.reason is Reason.STUB_HAS_UPSTREAMS):
                if each.writer:  # its rule merges the stub for every other writer too
                    self.notes += self.table.note(each.table, each.writer)
                if self.left_stubs is not None:
                    self.left_stubs.update({each.table, each.old_name or each.table})


def unanswered(resolutions: Iterable[Resolution]) -> set[str]:
    return {key for resolution in resolutions for key in resolution.unanswered}
