"""Judges what DataHub holds, from what one without streamheal holds. It imports nothing of the product."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product

from tests.stories.estate import DBT, Edge, edges_in, entries, is_carried, respelled, short, spelling_of
from tests.stories.meaning import Meanings, ever_meant
from tests.stories.plain import PlainDataHub, holders, is_removed, lineage_of


class BrokenPromiseError(AssertionError):
    """`promise` names the check that failed. A story is shrunk for as long as it breaks the same one."""

    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


@dataclass
class Expected:
    """What one lineage aspect must and may hold."""

    required: list = field(default_factory=list)
    """Each is (the edges of which one must be stored, the holder and the edge as its producer wrote them)."""
    own: set = field(default_factory=set)
    """The edges that may stand for what the entity's own writers state."""
    carried: set = field(default_factory=set)
    """The edges that may be carried over to it."""


class Oracle:
    """Tell `plain` of every write that lands, and call `check` at each rest."""

    def __init__(self, setup, gms):
        self.plain, self._gms = PlainDataHub(), gms
        self.setups = [setup]
        self.collected = set()
        """The retired stubs whose lineage DataHub's garbage collector has taken."""
        self.outlived = defaultdict(list)
        """By hard-deleted table, its edges and their statements. If it has moved, they are still carried."""
        self._held = set()
        """Each (stub, edge as written on the stub, edge as carried) that a person has removed."""
        self._once_removed = set()
        """Every edge that a person has removed. Another stub may state it later, and it may then return."""
        self._healed = {}
        """What each (holder, name, writer) meant at the last rest."""
        self._look()

    @property
    def setup(self):
        return self.setups[-1]

    def configure(self, setup):
        self.setups.append(setup)
        self._healed = {}

    def note_delete(self, urn):
        """Call for a soft or a hard delete."""
        self._held = {each for each in self._held if urn not in (each[0], each[2].target)}
        self._healed = {key: meant for key, meant in self._healed.items() if urn not in (key[0], meant)}

    def written_as(self, holder, stored):
        """At a rest, the holder's own edges that a stored edge stands for. None if that is not certain."""
        present, found = edges_in(holder, lineage_of(self._gms, holder)), []
        for edge, statement in self.plain.statements[holder].items():
            places = self._places(holder, edge, statement.writers | statement.earlier) & present
            if stored in places and len(places) > 1:
                return None
            found += [edge] * (stored in places)
        return found

    def hold_back(self, stored):
        """At a rest, a person removes an edge in the UI."""
        self._once_removed.add(stored)
        for choices, stub, edge in self._expected()[stored.target].required:
            if stub != stored.target and choices == {stored}:
                self._held.add((stub, edge, stored))

    def check(self):
        self._look()
        self._check_entities()
        expected = self._expected()
        for holder in sorted({*expected, *holders(self._gms)}):
            self._check_edges(holder, expected[holder])
        self._check_paths()
        self._healed = {
            (holder, name, writer): meant
            for holder, statements in self.plain.statements.items()
            for edge, statement in statements.items()
            for name, writer in product(edge[:2], statement.writers)
            for meant, *others in [self._meanings(holder, name, writer)]
            if not others and len(statement.writers) == 1
        }

    def check_undone(self):
        """After `undo --all`, DataHub holds what it would hold without streamheal."""
        plain, promise = self.plain.model, "undo restores what producers wrote"
        for urn in sorted({*holders(plain), *holders(self._gms)}):
            states = [_state(model, urn) for model in (self._gms, plain)]
            if states[0] != states[1]:
                raise BrokenPromiseError(promise, f"{short(urn)} is {states[0]}, and would be {states[1]}")
            stored = entries(urn, lineage_of(self._gms, urn))
            got, wanted = {edge for edge, _ in stored}, edges_in(urn, lineage_of(plain, urn))
            if got != wanted:
                raise BrokenPromiseError(promise, f"{short(urn)} holds {_listed(got)}, not {_listed(wanted)}")
            if marked := [edge for edge, entry in stored if is_carried(entry)]:
                raise BrokenPromiseError(promise, f"{_listed(marked)} is still marked as carried")
            if stamped := [edge for edge, entry in stored if "matchType" in entry]:
                raise BrokenPromiseError("undo leaves no stamp", f"{_listed(stamped)} has a matchType")
            is_edited = any(edge.target == urn for edge in self._once_removed)  # a person has then written it
            if lineage_of(self._gms, urn) and lineage_of(plain, urn) is None and not is_edited:
                raise BrokenPromiseError("undo leaves no empty aspect", f"{short(urn)} has one")

    def _look(self):
        self._live, self._described = self.plain.live(), self.plain.described()
        self._names = Meanings(self.setup, self._live, self._described, self.plain.soft_deleted_tables())

    def _routes(self, holder, name, writer):
        direct = self._names.route(name, writer)
        remembered = self._names.routes_through_deleted(name, writer)
        for route in remembered:  # a reference that has left a stub stays away once the stub is deleted
            if self._healed.get((holder, name, writer)) == route[-1] and direct[-1] not in self._described:
                return [route]
        return [direct, *self._names.other_routes(name, writer), *remembered]

    def _meanings(self, holder, name, writer):
        """The names under which a reference may be stored."""
        meant = {route[-1] for route in self._routes(holder, name, writer)}
        if self.setup.repair or (name in self._live and name not in meant):
            return meant
        # With repair off, only references to what is merged are kept up to date.
        return meant | ever_meant(name, writer, self.setups)

    def _places(self, holder, edge, writers):
        """The edges that may stand for one that is stated in the aspect of `holder`."""
        sources, targets = (
            {each for writer in writers for each in self._meanings(holder, name, writer)} for name in edge[:2]
        )
        targets = {holder} if edge.target == holder else targets
        return {Edge(source, target, edge.column) for source, target in product(sources, targets)}

    def _expected(self):
        expected = defaultdict(Expected)
        for holder, statements in self.plain.statements.items():
            for edge, statement in statements.items():
                expected[holder].own |= self._places(holder, edge, statement.writers | statement.earlier)
                if not (holder in self.collected and self._may_be_retired(holder)):
                    expected[holder].required += [
                        (self._places(holder, edge, writers), holder, edge)
                        for writers in [statement.writers, *([each] for each in statement.relayed)]
                    ]
                if spelling_of(holder) and (holder in self._live or self.plain.is_table(holder)):
                    self._expect_carried(holder, edge, statement, expected)
        for table, statements in self.outlived.items():
            for edge, statement in statements:
                self._expect_carried(table, edge, statement, expected, is_optional=True)
        return expected

    def _expect_carried(self, stub, edge, statement, expected, *, is_optional=False):
        choices = set()
        is_optional |= stub not in self._live and not self._is_sent_on_always(stub, statement.writers)
        for writer in statement.writers | statement.earlier:
            for route in self._routes(stub, stub, writer):
                fixed = self._fixed_recipes(writer, route)
                places = {
                    Edge(source, route[-1], edge.column)
                    for source in self._meanings(stub, edge.source, writer)
                    if len(route) > 1 and {True} not in fixed
                }
                places = {each for each in places if (stub, edge, each) not in self._held}
                expected[route[-1]].carried |= places
                if writer in statement.writers:
                    choices |= places
                    is_optional |= not places or any(True in each for each in fixed)
        if len({each.target for each in choices}) == 1 and not (is_optional or choices & self._once_removed):
            expected[next(iter(choices)).target].required.append((choices, stub, edge))

    def _is_sent_on_always(self, table, writers):
        """Such a table keeps its edges when it is deleted. One that is only spelled wrongly need not."""
        if spelling_of(table) == "dev":
            return (
                self.setup.dev_rule == "always"
                and writers == {DBT}
                and respelled(table, "real") in self._described
            )
        has_moved = self.setup.moved and respelled(table, self.setup.moved) in self._described
        return has_moved and spelling_of(table) in ("real", "upper")

    def _fixed_recipes(self, writer, route):
        """For each later name of a stub, whether the writer has gone over to it."""
        stub, old = route[0], respelled(route[0], "real")
        fixed = [self.plain.has_fixed_recipe(writer, stub, table) for table in route[1:]]
        for answers, table in zip(fixed[:-1], route[1:-1], strict=True):
            answers |= set() if table in self._described else {False}  # a write of another stub is no fix
        if (
            len(route) > 1 and old not in route and (self.plain.is_table(old) or old in self.outlived)
        ):  # the move may pass by the old table, or not
            fixed.append({False} | self.plain.has_fixed_recipe(writer, stub, old))
        return fixed

    def _may_be_retired(self, urn):
        """Whether it is a stub that is merged for each writer of its lineage."""
        statements = self.plain.statements[urn].values()
        return (
            self.setup.stubs == "retire"
            and urn not in self._described
            and self._is_merged(urn, [DBT])
            and all(self._is_merged(urn, each.writers) for each in statements)
        )

    def _is_merged(self, urn, writers):
        return any(route[-1] != urn for writer in writers for route in self._routes(urn, urn, writer))

    def _check_entities(self):
        gms, plain = self._gms, self.plain.model
        for urn in sorted({*holders(gms), *holders(plain)}):
            state, wanted = _state(gms, urn), _state(plain, urn)
            if state == wanted:
                continue
            if wanted != "live":
                raise BrokenPromiseError("nothing deleted is back", f"{short(urn)} is {state}, not {wanted}")
            users = [
                holder
                for holder in holders(gms)
                if holder != urn and not is_removed(gms, holder)
                if any(
                    urn in edge[:2] and not edge.column for edge in edges_in(holder, lineage_of(gms, holder))
                )
            ]
            if users or not self._may_be_retired(urn):
                raise BrokenPromiseError("only unused merged stubs are retired", f"{short(urn)} is {state}")
        for urn in (
            filter(spelling_of, sorted(self._live - self._described)) if self.setup.stubs == "retire" else ()
        ):
            merged = all(route[-1] in self._described for route in self._routes(urn, urn, None))
            # It is retired only once all its edges are on the real table, so not after a UI edit.
            is_edited = any(
                respelled(edge.target, "real") == respelled(urn, "real") for edge in self._once_removed
            )
            if merged and _state(gms, urn) == "live" and not (is_edited or self._is_named_by_others(urn)):
                raise BrokenPromiseError("merged stubs are retired", f"{short(urn)} is live")

    def _is_named_by_others(self, urn):
        return any(
            urn in edge[:2]
            for holder in holders(self._gms)
            if holder != urn
            for edge in edges_in(holder, lineage_of(self._gms, holder))
        )

    def _check_edges(self, holder, expected):
        stored = entries(holder, lineage_of(self._gms, holder))
        present = {edge for edge, _ in stored}
        holds = f"{short(holder)} holds {_listed(present)}"
        for choices, origin, edge in expected.required:
            if choices.isdisjoint(present):
                promise = "no stated edge is missing" if origin == holder else "a stub's edges are carried"
                raise BrokenPromiseError(promise, f"{holds}, and lacks {_listed(choices, ' or ')} for {edge}")
        own = {edge for edge, entry in stored if not is_carried(entry)}
        for edge, entry in stored:
            if edge not in expected.own | expected.carried:
                raise BrokenPromiseError("every edge has a living owner", f"{holds}, and nobody owns {edge}")
            if is_carried(entry) and (edge in own or edge not in expected.carried):
                raise BrokenPromiseError(
                    "an own edge is not marked as carried", f"{holds}, with {edge} marked"
                )
            if not is_carried(entry) and edge not in expected.own:
                raise BrokenPromiseError("a carried edge is marked", f"{holds}, with {edge} unmarked")

    def _check_paths(self):
        """A path between two described datasets, jobs or charts still joins what their names mean."""
        stored = [
            edge
            for holder in holders(self._gms)
            if not is_removed(self._gms, holder)
            for edge in edges_in(holder, lineage_of(self._gms, holder))
        ]
        ends = self._described | {urn for urn in self._live if not spelling_of(urn)}
        for column in (False, True):
            joined = _paths((edge.source, edge.target) for edge in stored if edge.column == column)
            for (first, start), (last, end) in sorted(_paths(self._plain_steps(column))):
                if first in ends and last in ends and (start, end) not in joined:
                    raise BrokenPromiseError("no path is cut", f"there is no path {Edge(start, end, column)}")

    def _plain_steps(self, column):
        """The edges without streamheal, between (name, meaning), since writers may differ on a name."""
        for holder in self._live:
            for edge, statement in self.plain.statements[holder].items():
                meant = [
                    {each for writer in statement.writers for each in self._meanings(holder, name, writer)}
                    for name in edge[:2]
                ]
                if edge.column != column or len(meant[0]) + len(meant[1]) > 2:
                    continue
                (source,), (target,) = meant
                was_fixed = spelling_of(holder) and any(
                    True in answers
                    for writer in statement.writers
                    for answers in self._fixed_recipes(writer, self._names.route(holder, writer))
                )
                was_removed = Edge(source, target, column) in self._once_removed
                if self._live.issuperset(edge[:2]) and not (was_fixed or was_removed):
                    yield (edge.source, source), (edge.target, target)


def _state(model, urn):
    if urn not in model.entities:
        return "absent"
    return "soft-deleted" if is_removed(model, urn) else "live"


def _listed(edges, separator=", "):
    return f"[{separator.join(sorted(map(str, edges)))}]"


def _paths(steps):
    """Each pair of nodes that a path joins."""
    pairs = set(steps)
    while longer := {(a, d) for a, b in pairs for c, d in pairs if b == c} - pairs:
        pairs |= longer
    return pairs
