"""Tells, with no Python code for each record, which records need more than to be copied.

It rests on two facts of the usual record: Avro writes an absent field as byte 0 and a present one as byte 2,
and neither a URN nor JSON holds such a byte. Whatever does not look usual is wanted, and `read_head` decides.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress, count
from operator import not_

_LENGTH = rb"[\x80-\xff]{0,4}+[\x01-\x7f]"
_URN = rb"\x02" + _LENGTH + rb"(urn:li:[^\x00]++)"
_NO_KEY_THEN_CHANGE = rb"\x00[\x00\x02\x04\x08\x0a\x0c]"  # any but a delete
_ENDS_WHOLE = rb".*+(?<=\x00)"  # a record that is cut in its aspect does not end in a null


class Skim:
    def __init__(
        self, schema_ids: Iterable[int], aspects: Collection[str], dataset_aspects: Collection[str]
    ) -> None:
        """Wanted are `aspects` of any entity, `dataset_aspects` of datasets, and other schema ids."""
        frame = rb"\x00%s\x00" % _any_of(number.to_bytes(4) for number in schema_ids)
        named, of_datasets = (
            _any_of(name.encode() for name in names) for names in (aspects, dataset_aspects)
        )
        unwanted = (
            rb"(?>\x0edataset()|[\x01-\x7f][a-zA-Z]++)"
            + _URN
            + _NO_KEY_THEN_CHANGE
            + rb"\x02[\x01-\x7f](?!%s\x02)(?(1)(?!%s\x02))\w++\x02" % (named, of_datasets)
        )
        described = (
            rb"\x0edataset"
            + _URN
            + _NO_KEY_THEN_CHANGE
            + rb"\x02[\x01-\x7f](%s)\x02%s([^\x00]+)(?:\x20application/json|\x36application/json-patch\+json)"
            % (of_datasets, _LENGTH)
        )
        self._unwanted = re.compile(frame + unwanted + _ENDS_WHOLE, re.DOTALL).fullmatch
        self.dataset_aspect = re.compile(
            frame + described + rb"[\x00\x02]" + _ENDS_WHOLE, re.DOTALL
        ).fullmatch
        """For a usual record with one of `dataset_aspects`: its URN, that name, and the aspect, as groups."""

    def wanted(self, records: Sequence[bytes | None]) -> Iterator[int]:
        """Their places."""
        values = [record or b"" for record in records]
        return compress(count(), map(not_, map(self._unwanted, values)))


def _any_of(choices: Iterable[bytes]) -> bytes:
    return b"(?:%s)" % (b"|".join(map(re.escape, choices)) or b"(?!)")
