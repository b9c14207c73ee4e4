"""Plays a story on a site, has the oracle judge it, and shrinks one that fails."""

from collections import Counter
from dataclasses import replace
from functools import partial, singledispatchmethod

from tests.stories import blind_spots
from tests.stories.estate import LINEAGE, Edge, Setup, aspect_name, edges_in, patch, whole
from tests.stories.events import (
    CollectGarbage,
    Configure,
    Describe,
    EditInUi,
    HardDelete,
    Patch,
    Proposed,
    Race,
    Rest,
    SetStatus,
    Step,
    Write,
)
from tests.stories.oracle import BrokenPromiseError, Oracle
from tests.stories.plain import holders, is_removed, lineage_of
from tests.stories.site import Site
from tests.support.aspect_schema import schema
from tests.support.patches import apply_patch

_DAY = 86_400


class _UnjudgedError(Exception):
    """A write that is already on its way has turned out to be one that the oracle cannot judge."""


class Telling:
    """One run of a story. `counts` has the events that happened by kind, and those left out by reason."""

    def __init__(self, story):
        self.story, self.counts = story, Counter()
        self.site = Site()
        self.gms = self.site.gms
        self.gms.batch_consumer = story.batch_consumer
        self.oracle = Oracle(story.setup, self.gms)
        self.plain = self.oracle.plain
        self.site.on_landing = lambda proposals: [each for each in proposals if self._land(each, True)]
        self._stated = {}
        """The edges that each proposal states and removes, by its lastObserved."""
        self._past_the_relay = set()
        """The entities whose lineage was written by REST or in the UI."""

    def run(self):
        """Raises BrokenPromiseError."""
        site = self.site
        site.start(self.story.setup.settings(), self.story.setup.replicas)
        for event in self.story.events:
            left_out = self._play(event)
            self.counts[f"left out: {left_out}" if left_out else type(event).__name__] += 1
        self._rest()
        writes = site.own_writes
        site.start(self.oracle.setup.settings(), self.oracle.setup.replicas)
        site.pass_time(_DAY)
        if site.own_writes != writes:
            raise BrokenPromiseError("nothing more is written", "streamheal writes after a restart")
        if self._past_the_relay and not self._repairs():  # see blind_spots.WITHOUT_REPAIR
            self._play(Configure("repair", True))
            self._rest()
        site.undo_all()
        site.rest()
        self.oracle.check_undone()

    @singledispatchmethod
    def _play(self, event):
        """Gives the reason if the event is left out."""
        raise NotImplementedError(event)

    @_play.register
    def _write(self, event: Write | Patch):
        urn, name = event.urn, aspect_name(event.urn)
        is_patch = isinstance(event, Patch)
        if is_patch and any(self._is_only_a_healed_name(urn, edge) for edge in event.remove):
            return "a patch removes an edge by its healed name"
        aspect = patch(urn, event.add, event.remove) if is_patch else whole(urn, event.edges)
        if event.via == "rest":
            after = apply_patch(name, self.gms.aspect(urn, name), aspect) if is_patch else aspect
            if reason := blind_spots.hides_lineage_write(
                event, after, self.gms, self.plain, self.oracle.setups
            ):
                return reason
        return self._propose(event, name, aspect, event.add if is_patch else event.edges)

    @_play.register
    def _describe(self, event: Describe):
        self._propose(event, "datasetProperties", {"description": "A table."})
        self._propose(replace(event, same_run=True), "schemaMetadata", schema("id"))

    @_play.register
    def _set_status(self, event: SetStatus):
        self._propose(event, "status", {"removed": event.removed})

    @_play.register
    def _hard_delete(self, event: HardDelete):
        if not self.site.exists(event.urn):
            return "there is nothing to delete"
        if reason := blind_spots.hides_delete(event.urn, self.gms, self.plain):
            return reason
        self.site.hard_delete(event.urn)
        self._forget(event.urn)
        return None

    @_play.register
    def _edit_in_ui(self, event: EditInUi):
        self._rest()
        urn, edge = event.urn, Edge(event.upstream, event.urn)
        if not all(self.site.exists(each) and not is_removed(self.gms, each) for each in edge[:2]):
            return "the UI does not show the dataset"
        if edge not in edges_in(urn, lineage_of(self.gms, urn)):
            self._replace_collected(urn)
            self.site.edit_in_ui(urn, add=[event.upstream])
            added, removed = [edge], []
        elif (removed := self.oracle.written_as(urn, edge)) is not None:
            self.oracle.hold_back(edge)
            self.site.edit_in_ui(urn, remove=[event.upstream])
            added = []
        else:
            return "the oracle cannot tell which edge the person means"
        self._past_the_relay.add(urn)
        if added or removed:
            self.plain.model.write(urn, LINEAGE, patch(urn, added, removed), "PATCH")
            self.plain.note_lineage(urn, added, {}, is_patch=True, relayed=False)
        return None

    @_play.register
    def _collect_garbage(self, event: CollectGarbage):
        self._rest()
        self.site.pass_time(10 * _DAY)
        for urn in [urn for urn in holders(self.gms) if is_removed(self.gms, urn)]:
            self.site.hard_delete(urn)
            if is_removed(self.plain.model, urn):
                self._forget(urn)
            else:
                self.oracle.collected.add(urn)
                self.counts["a retired stub is collected"] += 1

    @_play.register
    def _configure(self, event: Configure):
        setup = replace(self.oracle.setup, **{event.name: event.value})
        self.oracle.configure(setup)
        self.site.start(setup.settings(), setup.replicas)

    @_play.register
    def _step(self, event: Step):
        if event.part == "scan" and self._past_the_relay and not self._repairs():
            return blind_spots.WITHOUT_REPAIR
        self.site.step(event.part, event.replica % self.oracle.setup.replicas, event.count, event.crash)
        return None

    @_play.register
    def _race(self, event: Race):
        def happen():
            self.site.before_own_write = lambda: None
            self.counts["an event overtakes a write of streamheal's"] += not self._play(event.event)

        self.site.before_own_write = happen
        self._play(event.step)
        self.site.before_own_write = lambda: None

    @_play.register
    def _come_to_rest(self, event: Rest):
        self._rest()

    def _rest(self):
        self.site.rest()
        self.oracle.collected -= {urn for urn in self.oracle.collected if lineage_of(self.gms, urn)}
        for urn in [
            urn for urn in self.oracle.outlived if lineage_of(self.gms, urn) and self.plain.statements[urn]
        ]:
            del self.oracle.outlived[urn]
        self.oracle.check()

    def _propose(self, event, name, aspect, stated=None):
        proposal = self.site.proposal(event.urn, name, aspect, event.writer, event.same_run)
        self._stated[proposal.system_metadata["lastObserved"]] = stated, getattr(event, "remove", ())
        if event.via == "kafka" or self._land(proposal, False):
            self.site.send(proposal, event.via)

    def _land(self, proposal, relayed):
        """Gives the plain DataHub a write that is about to land. False if it is left out."""
        urn, metadata = proposal.urn, proposal.system_metadata
        if proposal.name == "status" and proposal.aspect["removed"]:
            if reason := blind_spots.hides_delete(urn, self.gms, self.plain):
                self.counts[f"left out: {reason}"] += 1
                return False
            self.oracle.note_delete(urn)
            self._replace_collected(urn)
        stated, removed = self._stated[metadata["lastObserved"]]
        if stated is not None:
            self._replace_collected(urn)
        before = edges_in(urn, lineage_of(self.plain.model, urn))
        if any(map(partial(self._is_only_a_healed_name, urn), removed)):
            raise _UnjudgedError("a patch on its way removes an edge by its healed name")
        if stated is not None and not relayed:
            self._past_the_relay.add(urn)
        elif proposal.change_type == "PATCH" and urn in self._past_the_relay and not self._repairs():
            raise _UnjudgedError(blind_spots.WITHOUT_REPAIR)
        self.plain.model.request([proposal])
        if stated is not None:
            is_idle = before == edges_in(urn, lineage_of(self.plain.model, urn))
            is_patch = proposal.change_type == "PATCH"
            self.plain.note_lineage(
                urn, stated, metadata, is_patch=is_patch, relayed=relayed, is_idle=is_idle
            )
        return True

    def _is_only_a_healed_name(self, holder, edge):
        """A producer that removes an edge by its healed name has read the graph, and means that edge.

        Without streamheal the same remove would do nothing, so the plain DataHub cannot judge it.
        """
        stated = self.plain.statements[holder]
        return edge not in stated and any(
            blind_spots.may_stand_for(edge, *each, self.oracle.setups) for each in stated.items()
        )

    def _replace_collected(self, urn):
        """After garbage collection, a write of a stub's lineage or a soft delete ends what the stub held."""
        if urn in self.oracle.collected and lineage_of(self.gms, urn) is None:
            self.plain.drop_lineage(urn)
        self.oracle.collected.discard(urn)

    def _repairs(self):
        return self.site.streamheal.follows_changelog()

    def _forget(self, urn):
        if self.plain.is_table(urn):
            self.oracle.outlived[urn] += self.plain.statements[urn].items()
        self.plain.delete(urn)
        self.oracle.note_delete(urn)
        self.oracle.collected.discard(urn)


def failure_of(story, counts=None):
    """The promise that the story breaks, or None. An exception in the product breaks one too."""
    telling = Telling(story)
    try:
        with telling.site:
            telling.run()
    except _UnjudgedError as error:
        telling.counts[f"ended early: {error}"] += 1
    except BrokenPromiseError as error:
        return error
    except Exception as error:
        failure = BrokenPromiseError(f"nothing raises {type(error).__name__}", str(error))
        failure.__cause__ = error
        return failure
    finally:
        if counts is not None:
            counts.update(telling.counts)
    return None


def shrink(story, failure):
    """A story from which nothing more can be taken without mending the promise, and its failure."""
    is_smaller = True
    while is_smaller:
        is_smaller = False
        for simplify in (_without_events, _with_simpler_events, _with_simpler_setup):
            place = 0
            while place < len(candidates := list(simplify(story))):
                found = failure_of(candidates[place])
                if found and found.promise == failure.promise:
                    story, failure, is_smaller = candidates[place], found, True
                else:
                    place += 1
    return story, failure


def _without_events(story):
    events = story.events
    for size in (8, 3, 1):
        for end in range(len(events), size - 1, -size):
            yield replace(story, events=events[: end - size] + events[end:])


def _with_simpler_events(story):
    for place, event in enumerate(story.events):
        simpler = [event.step, event.event] if isinstance(event, Race) else []
        for name in ("edges", "add", "remove"):
            edges = getattr(event, name, ())
            simpler += [replace(event, **{name: edges[:at] + edges[at + 1 :]}) for at in range(len(edges))]
        if isinstance(event, Proposed) and event.same_run:
            simpler.append(replace(event, same_run=False))
        if isinstance(event, Describe | SetStatus) and event.via == "kafka":
            simpler.append(replace(event, via="rest"))
        for each in simpler:
            if not isinstance(each, Patch) or each.add or each.remove:
                yield replace(story, events=(*story.events[:place], each, *story.events[place + 1 :]))


def _with_simpler_setup(story):
    if story.batch_consumer:
        yield replace(story, batch_consumer=False)
    for name, value in vars(Setup()).items():
        if getattr(story.setup, name) != value:
            yield replace(story, setup=replace(story.setup, **{name: value}))


def report(seed, story, failure):
    """What to print of a story that fails."""
    story, failure = shrink(story, failure)
    return f"Story {seed} breaks a promise, {failure}\n{story}"
