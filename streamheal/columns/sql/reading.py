"""What all the SQL behind one dataset says of its columns."""

from collections.abc import Sequence

from streamheal.columns.model import DatasetColumn, DatasetSchema, Sql
from streamheal.columns.sql.messages import UNEXPANDED, ParseRequest, ParseResult, Relation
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
        self.named: set[str] = set()
        """The upstreams that parsed SQL names."""
        self.cut_short = len(scripts) > MAX_SCRIPTS
        self.texts: list[str] = []
        """The SQL that is about this dataset alone, parsed or not."""
        self._schemas = {schema.dataset: schema for schema in upstreams}
        self._outputs: dict[str, set[DatasetColumn]] = {}
        self._selected: set[DatasetColumn] = set()
        self._whole = True
        room = MAX_CHARACTERS
        for script in scripts[:MAX_SCRIPTS]:
            answer = None
            if len(script.text) <= room:
                room -= len(script.text)
                self.texts += [script.text] if script.exclusive else []
                answer = parser.ask(ParseRequest(*script, _relation(target), list(map(_relation, upstreams))))
            self.cut_short |= answer is None
            self._take(answer or ParseResult({}, set()), upstreams)

    def sources(self, name: str) -> set[DatasetColumn] | None:
        """What the SQL makes a column of, which is nothing for a constant. None if it does not tell."""
        if name.lower() in self._outputs:
            return self._outputs[name.lower()]
        struct, _, field = name.lower().partition(".")
        return {
            DatasetColumn(source.dataset, found)
            for source in self._outputs.get(struct, ())
            if (found := self._schemas[source.dataset].find(f"{source.name}.{field}"))
        } or None

    def may_feed(self, column: DatasetColumn) -> bool:
        """False for a column that the SQL is known to leave out."""
        if not self._whole or column.dataset not in self.named:
            return True
        return (
            column in self._selected or column._replace(name=column.name.partition(".")[0]) in self._selected
        )

    def _take(self, answer: ParseResult, upstreams: Sequence[DatasetSchema]) -> None:
        self._whole &= bool(answer.outputs) and UNEXPANDED not in answer.outputs
        self.named.update(upstreams[position].dataset for position in answer.named)
        for name, sources in answer.outputs.items():
            if sources is None:
                self._whole = False
                continue
            found = {
                DatasetColumn(upstreams[position].dataset, column)
                for position, path in sources
                if (column := upstreams[position].find(path))
            }
            self._outputs.setdefault(name, set()).update(found)
            self._selected |= found


def _relation(schema: DatasetSchema) -> Relation:
    dataset = parse_dataset(schema.dataset)
    platform, name = (dataset.platform, dataset.name) if dataset else ("", "")
    return Relation(platform, name.lower(), [path.lower() for path in schema.names])
