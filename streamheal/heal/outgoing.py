"""The operations of a healed patch, cut down to what GMS will take."""

from typing import Any

from streamheal.lineage.operations import Ends


class Outgoing:
    """Keeps, for each stored edge, only the operations that decide how it ends up.

    Healing sends several spellings to one path. GMS refuses a whole patch that removes a path twice, or that
    replaces or edits what is not there.
    """

    def __init__(self) -> None:
        self._operations: dict[str | int, list[Any]] = {}  # by an edge's path, or else by position
        self._spellings: dict[str, Ends] = {}  # whose entry is at each path

    def append(self, *operations: Any) -> None:
        """These are sent as they are."""
        self._operations[len(self._operations)] = list(operations)

    def add(self, edge: str, operation: dict[str, Any], spelling: Ends) -> None:
        self._operations[edge] = [_without_replace(operation)]
        self._spellings[edge] = spelling

    def remove(self, edge: str, operation: dict[str, Any]) -> None:
        self._operations[edge] = [operation]
        self._spellings.pop(edge, None)

    def edit(self, edge: str, operation: dict[str, Any], spelling: Ends) -> None:
        """Dropped if this patch has written the edge under another spelling, whose entry then stays."""
        if edge not in self._spellings:
            self._operations[edge], self._spellings[edge] = [], spelling
        if self._spellings[edge] == spelling:
            self._operations[edge].append(_without_replace(operation))

    def operations(self) -> list[Any]:
        return [each for group in self._operations.values() for each in group]


def _without_replace(operation: dict[str, Any]) -> dict[str, Any]:
    return {**operation, "op": "add"} if operation["op"] == "replace" else operation
