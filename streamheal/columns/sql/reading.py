"""What all the SQL behind one dataset says of its columns."""

from collections.abc import Sequence

from streamheal.columns.model import DatasetColumn, DatasetSchema, Sql
from streamheal.columns.sql.messages import ELSEWHERE, ParseRequest, ParseResult, Relation, TableLineage
from streamheal.columns.sql.process import SqlParser
from streamheal.names.urns import parse_dataset

MAX_CHARACTERS = 1_000_000
MAX_SCRIPTS = 50
"""Both are for all the SQL behind one dataset."""


class SqlLineage:
    """Parses all the SQL behind one dataset, and tells which upstream columns feed each column."""

    def __init__(
        self,
        parser: SqlParser,
        scripts: Sequence[Sql],
        target: DatasetSchema,
        upstreams: Sequence[DatasetSchema],
    ) -> None:
        self.exists = False
        """Whether the dataset has any SQL, followed or not."""
        self.cut_short = len(scripts) > MAX_SCRIPTS
        self.texts: list[str] = []
        """The SQL that is about this dataset alone, parsed or not."""
        self._upstreams = upstreams
        self._schemas = {schema.dataset: schema for schema in upstreams}
        self._written = TableLineage()
        unrelated: set[int] = set()
        room = MAX_CHARACTERS
        for script in scripts[:MAX_SCRIPTS]:
            result = None
            if len(script.text) <= room:
                room -= len(script.text)
                self.texts += [script.text] if script.exclusive else []
                result = parser.ask(ParseRequest(*script, _relation(target), list(map(_relation, upstreams))))
            self.cut_short |= result is None
            result = result or ParseResult.unknown()
            self.exists |= result.has_sql
            self._written.add(result.written)
            unrelated |= result.unrelated
        self.followed = {upstreams[position].dataset for position in self._written.followed}
        """The upstreams for which parsed SQL gives the answer."""
        self.read = {upstreams[position].dataset for position in self._written.reads}
        """The upstreams that the statements which write the dataset read, followed or not."""
        self._unrelated = {upstreams[position].dataset for position in unrelated - self._written.reads}
        self._is_whole = self._written.is_whole
        own = {name.lower() for name in target.names}
        self._selected = {column for name in self._written.outputs for column in self._columns(name)}
        self._unclaimed = {
            column for name in self._written.outputs.keys() - own for column in self._columns(name)
        }
        """The sources of the outputs that have no column of their name, as when a BI tool renames a field."""

    def sources(self, name: str) -> set[DatasetColumn] | None:
        """What the SQL makes a column of, which is nothing for a constant. None if it does not tell."""
        if self._written.outputs.get(name.lower()) is not None:
            return self._columns(name.lower())
        struct, _, field = name.lower().partition(".")
        return {
            DatasetColumn(source.dataset, found)
            for source in self._columns(struct)
            if (found := self._schemas[source.dataset].find(f"{source.name}.{field}"))
        } or None

    def comes_from_elsewhere(self, name: str) -> bool:
        """Whether the SQL makes the column only from tables whose names fit no upstream."""
        return self._written.outputs.get(name.lower()) == {ELSEWHERE}

    def may_feed(self, column: DatasetColumn, name: str) -> bool:
        """False if the SQL is known not to make the dataset's column `name` from this upstream column."""
        if column.dataset in self._unrelated:
            return False
        if not self._is_whole or column.dataset not in self.followed:
            return True
        if "." in name or "." in column.name:  # a struct that is selected brings its fields
            return not self._selected.isdisjoint(
                (column, column._replace(name=column.name.partition(".")[0]))
            )
        return column in self._unclaimed

    def _columns(self, output: str) -> set[DatasetColumn]:
        return {
            DatasetColumn(self._upstreams[position].dataset, column)
            for position, path in (self._written.outputs.get(output) or set()) - {ELSEWHERE}
            if (column := self._upstreams[position].find(path))
        }


def _relation(schema: DatasetSchema) -> Relation:
    dataset = parse_dataset(schema.dataset)
    platform, name = (dataset.platform, dataset.name) if dataset else ("", "")
    return Relation(platform, name.lower(), [path.lower() for path in schema.names])
