"""What is asked of the parser, and what it answers."""

from msgspec import Struct

SourceColumn = tuple[int, str]
"""The position of an upstream in the question, and a field path of it in lower case."""
Outputs = dict[str, set[SourceColumn] | None]
"""The sources of each column, by its name in lower case. None where the SQL does not tell."""

UNEXPANDED = "*"
"""An output that stands for columns whose names are not known."""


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


class ParseResult(Struct, frozen=True):
    """What the parser found: the upstream columns behind each column that the SQL writes."""

    outputs: Outputs
    named: set[int]
    """The upstreams that the SQL names. It says nothing of the others."""
