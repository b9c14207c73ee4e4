"""Changes the values of a YAML file, and leaves every other line as it is, comments included.

The YAML parser says on which lines each value stands, and only those lines are replaced. A comment right
above an entry belongs to that entry, and goes when the entry goes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import yaml

KeyPath = tuple[str, ...]
Remarks = Callable[[KeyPath, Any], Iterable[str]]
"""Gives the comment lines for a new key or list item, from the keys that lead to it and from its value."""
IsSameItem = Callable[[Any, Any], bool]
"""Tells whether a list item is an old one that was changed, rather than a new one."""


class _Dumper(yaml.SafeDumper):
    """Writes each text on one line, and indents lists as people do."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    is_word = text[:1].isalpha() and len(text) > 1 and text.replace("-", "").replace("_", "").isalnum()
    style = None if is_word else "'" if text.isprintable() else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def yaml_lines(value: object) -> list[str]:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30).splitlines()


def can_be_edited(text: str) -> bool:
    """False for JSON, which has no comments to keep, and for aliases, which give two values one place."""
    if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
        return False
    root = yaml.compose(text)
    return root is None or _is_block(root, yaml.MappingNode)


class YamlEditor:
    """Edits one text for which `can_be_edited` holds."""

    def __init__(self, text: str, remarks: Remarks, is_same_item: IsSameItem) -> None:
        self._root = yaml.compose(text)
        self._lines = text.splitlines()
        self._remarks = remarks
        self._is_same_item = is_same_item

    def edited(self, old: dict[str, Any], new: dict[str, Any]) -> list[str]:
        """The lines of the file, changed wherever `new` differs from `old`, which is what the file says."""
        if self._root is None:
            return self._lines + self._new_keys((), new, 0)
        lines = list(self._lines)
        # From the end, so that no edit moves another.
        for start, end, replacement in reversed(list(self._in_mapping(self._root, (), old, new))):
            lines[start:end] = replacement
        return lines

    def _in_mapping(
        self, node: yaml.Node, path: KeyPath, old: dict[str, Any], new: dict[str, Any]
    ) -> Iterator[tuple[int, int, list[str]]]:
        indent = node.value[0][0].start_mark.column
        for key_node, value_node in node.value:
            key, start = key_node.value, key_node.start_mark.line
            if key not in new:
                yield from [self._removal(start, value_node)] if key in old else ()
            elif old.get(key) != new[key]:
                inner = self._inside(value_node, (*path, key), old.get(key), new[key])
                if inner is None:
                    lines = self._key((*path, key), new[key], indent)
                    lines[0] = self._lines[start][:indent] + lines[0][indent:]  # it may follow a list's dash
                    inner = [self._replacement(start, value_node, lines)]
                yield from inner
        present = {key_node.value for key_node, _ in node.value}
        added = {key: value for key, value in new.items() if key not in present}
        yield _end_of(node), _end_of(node), self._new_keys(path, added, indent)

    def _in_list(
        self, node: yaml.Node, path: KeyPath, old: Sequence[Any], new: Sequence[Any]
    ) -> Iterator[tuple[int, int, list[str]]]:
        """New items come last, and the others keep their order."""
        indent, left = node.start_mark.column, list(new)
        for item_node, item in zip(node.value, old, strict=True):
            start = item_node.start_mark.line
            while not self._lines[start].lstrip().startswith("-"):
                start -= 1
            if not (left and self._is_same_item(item, left[0])):
                yield self._removal(start, item_node)
            elif (changed := left.pop(0)) != item:
                inner = self._inside(item_node, path, item, changed)
                yield from inner or [
                    self._replacement(start, item_node, _indented(yaml_lines([changed]), indent))
                ]
        yield _end_of(node), _end_of(node), self._items(path, left, indent)

    def _inside(
        self, node: yaml.Node, path: KeyPath, old: Any, new: Any
    ) -> list[tuple[int, int, list[str]]] | None:
        """None if the value must be written anew as a whole."""
        if not new or type(old) is not type(new):
            return None
        if _is_block(node, yaml.MappingNode):
            return list(self._in_mapping(node, path, old, new))
        if _is_block(node, yaml.SequenceNode) and len(old) == len(node.value):
            return list(self._in_list(node, path, old, new))
        return None

    def _removal(self, start: int, value: yaml.Node) -> tuple[int, int, list[str]]:
        while start and self._lines[start - 1].lstrip().startswith("#"):
            start -= 1
        if start and not self._lines[start - 1].strip():
            start -= 1
        return start, _end_of(value), []

    def _replacement(self, start: int, value: yaml.Node, lines: list[str]) -> tuple[int, int, list[str]]:
        """A comment at the end of the old value's line moves to the first line of the new one."""
        end = _end_of(value)
        is_on_one_line = value.end_mark.line == start
        rest = self._lines[start][value.end_mark.column :] if is_on_one_line else ""
        return start, end, [lines[0] + rest.rstrip(), *lines[1:]]

    def _new_keys(self, path: KeyPath, values: dict[str, Any], indent: int) -> list[str]:
        lines: list[str] = []
        for key, value in values.items():
            lines += [] if path else [""]
            lines += _indented(self._remarks((*path, key), value), indent)
            lines += self._key((*path, key), value, indent)
        return lines

    def _key(self, path: KeyPath, value: Any, indent: int) -> list[str]:
        heading = _indented([yaml_lines({path[-1]: None})[0].removesuffix(" null")], indent)
        if isinstance(value, dict) and len(path) == 1:
            return heading + self._new_keys(path, value, indent + 2)
        if isinstance(value, list) and value and len(path) == 2:
            items = self._items(path, value, indent + 2)
            return heading + (items if items[0] else items[1:])
        return _indented(yaml_lines({path[-1]: value}), indent)

    def _items(self, path: KeyPath, items: Iterable[Any], indent: int) -> list[str]:
        lines: list[str] = []
        for item in items:
            remarks = list(self._remarks((*path, "-"), item))
            lines += ["", *remarks] if remarks else []
            lines += yaml_lines([item])
        return _indented(lines, indent)


def _is_block(node: yaml.Node, kind: type[yaml.CollectionNode]) -> bool:
    return isinstance(node, kind) and not node.flow_style


def _end_of(node: yaml.Node) -> int:
    """The index of the line after its last value. The parser's own mark is past the comments that follow."""
    if _is_block(node, yaml.MappingNode):
        return _end_of(node.value[-1][1])
    if _is_block(node, yaml.SequenceNode):
        return _end_of(node.value[-1])
    return int(node.end_mark.line + (node.end_mark.column > 0))


def _indented(lines: Iterable[str], indent: int) -> list[str]:
    return [line and " " * indent + line for line in lines]
