"""Makes up a story from a seed."""

import random
from dataclasses import dataclass, replace

from tests.stories.estate import DBT, IN_NEW_SCHEMA, Edge, Setup, chart, dataset, job, respelled, spelling_of
from tests.stories.events import (
    CollectGarbage,
    Configure,
    Describe,
    EditInUi,
    HardDelete,
    Patch,
    Race,
    Rest,
    SetStatus,
    Step,
    Write,
)

CONNECTOR, SANDBOX = "connector", "sandbox"


@dataclass(frozen=True)
class Story:
    setup: Setup
    events: tuple
    batch_consumer: bool = False

    def __str__(self):
        consumer = ", and DataHub's batch consumer" if self.batch_consumer else ""
        lines = [f"{number:3}. {event}" for number, event in enumerate(self.events, 1)]
        changed = [
            f"{name}={value!r}" for name, value in vars(self.setup).items() if value != getattr(Setup, name)
        ]
        return "\n".join([f"With Setup({', '.join(changed)}){consumer}:", *lines])


def story_of(seed):
    return _Author(random.Random(seed)).story()


class _Author:
    """Each story draws its own few names and kinds of event, so that its events bear on each other."""

    def __init__(self, rng):
        self.rng = rng
        self.tables = rng.choice([2, 2, 3, 3, 4])
        self.has_dev, self.has_move = rng.random() < 0.35, rng.random() < 0.2
        self.new_name = rng.choice(["moved", "instance"])
        """How the tables are spelled once the warehouse has moved, or has gained an instance."""
        self.spellings = ["real", *rng.choice([["upper"], ["short"], ["upper", "short"]])]
        self.spellings += ["dev", "dev"] * self.has_dev
        self.writers = [DBT, "queries", *[SANDBOX] * self.has_dev]
        self.by_rest = rng.choice([0, 0.3, 0.5, 1])
        self.written = []
        """The writes and patches so far."""

    def story(self):
        rng = self.rng
        setup = Setup(
            stubs=rng.choice(["keep", "merge", "merge", "merge", "retire", "retire"]),
            repair=rng.random() < 0.7,
            patches=rng.choice(["heal", "heal", "skip"]),
            stamps=rng.random() < 0.5,
            prefix_rule=rng.random() < 0.9,
            dev_rule=rng.choice(["limited", "always"]) if self.has_dev else None,
            replicas=rng.choice([1, 2]),
        )
        always = {self.write: 6, self.describe: 1, self.rest: 2}
        sometimes = {
            self.patch: 6,
            self.repeat: 2,
            self.fix_recipe: 1,
            self.set_status: 3,
            self.hard_delete: 1.5,
            self.collect_garbage: 1,
            self.edit_in_ui: 1.5,
            self.configure: 1.5,
            self.step: 10,
            self.crash: 2,
            self.race: 3,
        }
        kinds = always | {kind: weight for kind, weight in sometimes.items() if rng.random() < 0.65}
        events = [self._described(dataset(table)) for table in range(self.tables) if rng.random() < 0.85]
        events += [Step("everything")] * (rng.random() < 0.7)
        for kind in rng.choices(list(kinds), list(kinds.values()), k=rng.randint(6, 24)):
            events += kind()
        for event in [
            *(self.move() if self.has_move else ()),
            *(self.new_schema() if rng.random() < 0.25 else ()),
        ]:
            events.insert(rng.randint(len(events) // 3, len(events)), event)
        return Story(setup, tuple(events), batch_consumer=rng.random() < 0.3)

    def move(self):
        """The warehouse moves to another platform or gains an instance, and the user adds the one rule."""
        tables = [self._described(dataset(table, self.new_name)) for table in range(self.tables)]
        return [*self.rng.sample(tables, self.rng.randint(1, len(tables))), Configure("moved", self.new_name)]

    def new_schema(self):
        """A writer that lacks the database adds a table in a schema that no rule names."""
        stub, reader = dataset(IN_NEW_SCHEMA, "short"), chart(IN_NEW_SCHEMA)
        source, writer = self._dataset(), self.rng.choice(self.writers)
        return [
            Write(urn=stub, edges=(Edge(source, stub), Edge(source, stub, True)), **self._sent_by(writer)),
            Write(urn=reader, edges=(Edge(stub, reader),), **self._sent_by(writer)),
            self._described(dataset(IN_NEW_SCHEMA)),
        ]

    def write(self):
        holder, writer = self._holder(charts=True)
        return self._noted(Write(urn=holder, edges=self._edges(holder, writer), **self._sent_by(writer)))

    def patch(self):
        holder, writer = self._holder(charts=False)
        stated = sorted({edge for each in self.written if each.urn == holder for edge in _stated_by(each)})
        remove = self.rng.sample(stated, min(len(stated), self.rng.choice([0, 0, 1, 2])))
        add = self._edges(holder, writer) if not remove or self.rng.random() < 0.3 else ()
        if not (add or remove):
            return []
        return self._noted(Patch(urn=holder, add=add, remove=tuple(remove), **self._sent_by(writer)))

    def repeat(self):
        return [self.rng.choice(self.written)] if self.written else []

    def fix_recipe(self):
        """A writer states under the real names what it stated before, or some of it."""
        if not self.written:
            return []
        old = self.rng.choice(self.written)

        def fixed(urn):
            return respelled(urn, "real") if spelling_of(urn) else urn

        edges = dict.fromkeys(
            Edge(fixed(each.source), fixed(each.target), each.column) for each in _stated_by(old)
        )
        kept = tuple(edge for edge in edges if self.rng.random() < 0.8)
        return self._noted(Write(urn=fixed(old.urn), edges=kept, **self._sent_by(old.writer)))

    def describe(self):
        """Mostly a real table. Otherwise a DEV copy, or a stub that turns out to be a table of its own."""
        return [self._described(self._dataset() if self.rng.random() < 0.4 else dataset(self._table()))]

    def set_status(self):
        sent = self._sent_by(self.rng.choice(self.writers))
        return [SetStatus(urn=self._dataset(), removed=self.rng.random() < 0.45, **sent)]

    def hard_delete(self):
        return [HardDelete(self._holder(charts=True)[0] if self.rng.random() < 0.5 else self._dataset())]

    def collect_garbage(self):
        return [CollectGarbage()]

    def edit_in_ui(self):
        table = self.rng.randrange(1, self.tables)
        spelling = "real" if self.rng.random() < 0.8 else self.rng.choice(self.spellings)
        return [EditInUi(dataset(table, spelling), dataset(self.rng.randrange(table)))]

    def configure(self):
        choices = [
            *(("stubs", mode) for mode in ("keep", "merge", "retire")),
            *((name, value) for name in ("repair", "prefix_rule") for value in (True, False)),
            ("patches", self.rng.choice(["heal", "skip"])),
            ("replicas", self.rng.choice([1, 2])),
            *[("dev_rule", value) for value in (None, "limited", "always") if self.has_dev],
            *[("moved", None)] * self.has_move,
        ]
        return [Configure(*self.rng.choice(choices))]

    def step(self):
        parts = ["relay", "consume", "materialize", "follow", "repair"] * 2
        parts += ["retire", "scan", "restart", "everything", "everything"]
        return [
            Step(self.rng.choice(parts), self.rng.randrange(2), self.rng.choice([1, 2, 100, 100]))
            for _ in range(self.rng.randint(1, 3))
        ]

    def crash(self):
        part, when = (
            self.rng.choice(["relay", "repair", "repair", "retire"]),
            self.rng.choice(["before", "after"]),
        )
        return [Step(part, self.rng.randrange(2), crash=when)]

    def race(self):
        rng = self.rng
        events = rng.choice(
            [self.write, self.patch, self.repeat, self.describe, self.set_status, self.hard_delete]
        )()
        events = [replace(each, via="rest") if hasattr(each, "via") else each for each in events]
        step = Step(rng.choice(["everything", "everything", "repair", "retire", "scan"]), rng.randrange(2))
        return [Race(step, rng.choice([*events, *events, Step("consume")]))]

    def rest(self):
        return [Rest()]

    def _noted(self, event):
        self.written.append(event)
        return [event]

    def _described(self, urn):
        return Describe(urn=urn, **self._sent_by(CONNECTOR))

    def _sent_by(self, writer):
        via = "rest" if self.rng.random() < self.by_rest else "kafka"
        return {"writer": writer, "via": via, "same_run": self.rng.random() < 0.2}

    def _table(self):
        return self.rng.randrange(self.tables)

    def _dataset(self, table=None):
        spelling = self.rng.choice(self.spellings + [self.new_name] * self.has_move)
        return dataset(self._table() if table is None else table, spelling)

    def _holder(self, charts):
        """An entity to write lineage on, and who writes it."""
        rng = self.rng
        table, kind = rng.randrange(1, self.tables), rng.random()
        if kind < 0.15:
            holder = job(table)
        elif kind < 0.25 and charts:
            holder = chart(table)
        else:
            holder = self._dataset(table)
        if spelling_of(holder) in ("real", self.new_name) and rng.random() < 0.7:
            return holder, CONNECTOR
        return holder, rng.choice(self.writers)

    def _edges(self, holder, writer):
        """A table is fed only by tables with a lower number, so no story has a loop."""
        rng = self.rng
        table = int(next(each for each in reversed(holder) if each.isdigit()))
        if holder == chart(table):
            return (Edge(self._dataset(table), holder),)
        target = holder if spelling_of(holder) else self._dataset(table)
        edges = [] if target == holder else [Edge(holder, target)]
        for _ in range(rng.choice([0, 1, 1, 1, 2, 2])):
            source = self._dataset(rng.randrange(table))
            if self.has_dev and writer == DBT and rng.random() < 0.2:
                source = respelled(source, "dev_short")
            edges += [Edge(source, holder)] * (rng.random() < 0.9)
            edges += [Edge(source, target, True)] * (rng.random() < 0.5)
        return tuple(dict.fromkeys(edges))


def _stated_by(event):
    return event.edges if isinstance(event, Write) else event.add
