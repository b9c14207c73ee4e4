"""What the parser's process is asked, and what it answers."""

from msgspec import Struct

SourceColumn = tuple[int, str]
"""The position of an upstream in the request, and one of its field paths in lower case."""
Outputs = dict[str, set[SourceColumn] | None]
"""The sources of each column, by its name in lower case. A constant has none, and None means not known."""

UNEXPANDED = "*"
"""An output that stands for columns whose names are not known."""
ELSEWHERE: SourceColumn = (-1, "")
"""Stands for a column of a table that is none of the upstreams. It may be one of them under another name."""


class Relation(Struct, frozen=True):
    """A dataset as SQL sees it. The name and the field paths are in lower case."""

    platform: str
    name: str
    paths: list[str]

    @property
    def columns(self) -> list[str]:
        """What `SELECT *` gives."""
        return list(dict.fromkeys(path.partition(".")[0] for path in self.paths))


class ParseRequest(Struct, frozen=True):
    """One SQL script for the parser, with the dataset that it writes and those that it may read."""

    text: str
    exclusive: bool
    target: Relation
    upstreams: list[Relation]


class TableLineage(Struct):
    """What one or more statements write to a table. Upstreams are given by their positions in the request."""

    outputs: Outputs = {}
    reads: set[int] = set()
    """The upstreams that the statements read, directly or through temporary tables."""
    followed: set[int] = set()
    """Those of `reads` whose statements were parsed and followed."""

    @property
    def is_whole(self) -> bool:
        """Whether something is written, and every column of it was followed."""
        return bool(self.outputs) and None not in self.outputs.values()

    def add(self, other: "TableLineage") -> None:
        """A column that one statement sets to a constant stays unknown if another was not followed."""
        for name in [*self.outputs, *other.outputs]:
            both = [each.outputs.get(name, each.outputs.get(UNEXPANDED, set())) for each in (self, other)]
            found = {source for sources in both for source in sources or ()}
            self.outputs[name] = None if None in both and found <= {ELSEWHERE} else found
        self.reads |= other.reads
        self.followed |= other.followed


class ParseResult(Struct, frozen=True):
    """What a script writes to the dataset that it was asked about."""

    written: TableLineage
    unrelated: set[int]
    """The upstreams that only its statements about other tables name."""
    has_sql: bool = True

    @classmethod
    def unknown(cls) -> "ParseResult":
        """For a script that could not be read at all."""
        return cls(TableLineage({UNEXPANDED: None}), set())
