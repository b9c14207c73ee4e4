"""What can happen in a story. Any list of events is a story: one that cannot happen just then is skipped."""

from dataclasses import dataclass

from tests.stories.estate import Edge, short


def _listed(edges):
    return ", ".join(map(str, edges)) or "no edges"


@dataclass(frozen=True, kw_only=True)
class Proposed:
    """A producer's write. By "kafka" it goes through the relay, and by "rest" it is stored at once."""

    urn: str
    writer: str
    via: str = "kafka"
    same_run: bool = False
    """Whether it belongs to the run of this writer's last write."""

    def __str__(self):
        run = ", in the same run" if self.same_run else ""
        return f"{self.writer} (by {self.via}{run}) {self.what()}"


@dataclass(frozen=True, kw_only=True)
class Write(Proposed):
    edges: tuple[Edge, ...]

    def what(self):
        return f"writes the lineage of {short(self.urn)}: {_listed(self.edges)}"


@dataclass(frozen=True, kw_only=True)
class Patch(Proposed):
    add: tuple[Edge, ...] = ()
    remove: tuple[Edge, ...] = ()

    def what(self):
        parts = [
            f"{verb} {_listed(edges)}"
            for verb, edges in [("remove", self.remove), ("add", self.add)]
            if edges
        ]
        return f"patches {short(self.urn)}: {'; '.join(parts)}"


@dataclass(frozen=True, kw_only=True)
class Describe(Proposed):
    def what(self):
        return f"describes {short(self.urn)}"


@dataclass(frozen=True, kw_only=True)
class SetStatus(Proposed):
    """With `removed` it is a soft delete. Without, it makes a stub or undoes a soft delete."""

    removed: bool

    def what(self):
        return f"{'soft-deletes' if self.removed else 'writes a live status on'} {short(self.urn)}"


@dataclass(frozen=True)
class HardDelete:
    urn: str

    def __str__(self):
        return f"a person hard-deletes {short(self.urn)}"


@dataclass(frozen=True)
class EditInUi:
    """At a rest, a person removes this upstream if the dataset shows it, and otherwise adds it."""

    urn: str
    upstream: str

    def __str__(self):
        return f"at a rest, a person adds or removes {Edge(self.upstream, self.urn)} in the UI"


@dataclass(frozen=True)
class CollectGarbage:
    def __str__(self):
        return "at a rest, ten days pass, and DataHub hard-deletes what is soft-deleted"


@dataclass(frozen=True)
class Configure:
    """Every replica is restarted with one member of the `Setup` changed."""

    name: str
    value: object

    def __str__(self):
        return f"streamheal is restarted with {self.name}={self.value!r}"


@dataclass(frozen=True)
class Step:
    """One part takes up to `count` records, while the others lag. `Site.step` names the parts."""

    part: str
    replica: int = 0
    count: int = 100
    crash: str | None = None
    """The replica dies "before" or "after" its writes. It has sent its ledger records, and no offsets."""

    def __str__(self):
        crash = f", and crashes {self.crash} its writes" if self.crash else ""
        return f"step: {self.part} (replica {self.replica}, up to {self.count} records){crash}"


@dataclass(frozen=True)
class Race:
    """The event happens after the step has decided what to write, and before it writes."""

    step: Step
    event: object

    def __str__(self):
        return f"{self.step}; before its first write, {self.event}"


@dataclass(frozen=True)
class Rest:
    def __str__(self):
        return "everything comes to rest"
