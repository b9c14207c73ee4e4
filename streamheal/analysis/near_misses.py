"""Finds the real datasets that a name would match if one part of its URN were different."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from streamheal.analysis.inventory import Inventory
from streamheal.analysis.model import NearMiss
from streamheal.names.places import PATH_PLATFORMS
from streamheal.names.urns import DatasetUrn, parse_dataset

MAX_OF_A_KIND = 3


class _Key(NamedTuple):
    """One way to look a dataset up: by its whole name, or by its name without one part."""

    form: str
    name: str


class NearMissFinder:
    """Indexes only the datasets that can be near the names it is asked about.

    Give it the names in advance. Each name that it did not expect costs another pass over the catalog.
    """

    def __init__(self, inventory: Inventory, expected: Iterable[str]) -> None:
        self._inventory = inventory
        self._expected = expected
        self._removed = set(inventory.removed)
        self._searched: set[str] = set()
        self._index: dict[_Key, dict[tuple[str, str], list[str]]] = defaultdict(dict)
        """A few URNs for each key, by platform and environment."""

    def near(self, urn: DatasetUrn) -> tuple[NearMiss, ...]:
        """The likeliest kind comes first."""
        if not _search_terms(urn) <= self._searched:
            expected, self._expected = filter(None, map(parse_dataset, self._expected)), ()
            self._search({term for each in (urn, *expected) for term in _search_terms(each)} - self._searched)
        return tuple(
            NearMiss(kind, found)
            for kind, urns in self._by_kind(urn).items()
            for found in sorted(set(urns) - {str(urn)} if kind != "soft_deleted" else urns)[:MAX_OF_A_KIND]
        )

    def _by_kind(self, urn: DatasetUrn) -> dict[str, list[str]]:
        name, here = _folded(urn.name), (urn.platform, urn.env)
        tail = _without_first_part(name)

        def find(form: str, text: str) -> dict[tuple[str, str], list[str]]:
            return self._index.get(_Key(form, text), {})

        def elsewhere(differs: int) -> list[str]:
            places = find("name", name).items()
            same = 1 - differs
            return [each for at, urns in places if at != here and at[same] == here[same] for each in urns]

        equal = find("name", name).get(here, [])
        # A bare table name in another schema is another table, so that is no near miss.
        same_tail = find("tail", tail).get(here, []) if "." in tail or "/" in tail else []
        folder = name.rstrip("/")
        return {
            "soft_deleted": find("removed", name).get(here, []),
            "letters": [each for each in equal if each.lower() != str(urn).lower()],
            "inside_dataset": next(filter(None, (find("name", up).get(here) for up in _folders(urn))), []),
            "folder_of_datasets": find("folder", folder).get(here, []),
            "other_environment": elsewhere(differs=1),
            "missing_instance": find("tail", name).get(here, []) + find("no schema", name).get(here, []),
            "extra_instance": find("name", tail).get(here, []),
            "other_platform": elsewhere(differs=0),
            "other_instance": [each for each in same_tail if each not in equal],
        }

    def _search(self, terms: set[str]) -> None:
        """Indexes the datasets whose last part is among `terms`, or that lie in a folder that is."""
        self._searched |= terms
        inventory = self._inventory
        with_schema = (urn for urn, has_schema in inventory.stubs.items() if has_schema)
        has_folders = any(term.endswith("/") for term in terms)
        for text in chain(inventory.described, with_schema, inventory.removed):
            is_wanted = _last_part(_folded(text[text.find(",") + 1 : text.rfind(",")])) in terms
            if (is_wanted or (has_folders and "/" in text)) and (urn := parse_dataset(text)):
                keys = [_Key("folder", folder) for folder in _folders(urn) if f"{folder}/" in terms]
                if text in self._removed:
                    keys = [_Key("removed", _folded(urn.name))] * is_wanted
                elif is_wanted:
                    keys += _keys_of(_folded(urn.name))
                for key in keys:
                    known = self._index[key].setdefault((urn.platform, urn.env), [])
                    if len(known) <= MAX_OF_A_KIND:  # one more, since the name itself may be among them
                        known.append(text)


def _search_terms(urn: DatasetUrn) -> set[str]:
    """The last parts that a near dataset can have. A term that ends in a slash is a whole folder."""
    name = _folded(urn.name)
    as_folder = [f"{name.rstrip('/')}/"] if urn.platform in PATH_PLATFORMS else []
    return {*map(_last_part, (name, *_folders(urn))), *as_folder}


def _keys_of(name: str) -> Iterator[_Key]:
    yield _Key("name", name)
    if tail := _without_first_part(name):
        yield _Key("tail", tail)
    if "/" not in name and len(parts := name.split(".")) > 2:
        yield _Key("no schema", ".".join([*parts[:-2], parts[-1]]))


def _folders(urn: DatasetUrn) -> Iterator[str]:
    """The folders that hold a path, the innermost first."""
    folder = _folded(urn.name).rstrip("/") if urn.platform in PATH_PLATFORMS else ""
    while folder := folder.rpartition("/")[0]:
        yield folder


def _folded(name: str) -> str:
    """The name without case or outer spaces. Turkish's two i count as one, as do a letter's encodings."""
    name = name.strip()
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFKC", name.casefold().replace("i\u0307", "i").replace("\u0131", "i"))


def _last_part(name: str) -> str:
    return name[max(name.rfind("."), name.rfind("/")) + 1 :]


def _without_first_part(name: str) -> str:
    """Drops what may be a platform instance. Empty if there is no such part."""
    first, _, rest = name.partition(".")
    return rest if first and "/" not in first else ""
