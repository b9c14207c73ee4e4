"""The headers that keep streamheal's own writes to stored lineage from displacing a producer's."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from streamheal.lineage.proposal import Proposal

WRITER_HEADER = "X-Streamheal"
"""Changelog events inherit it. Its value is `repair` or `undo`."""

BATCH_WARNING = (
    "DataHub must run with MCP_CONSUMER_BATCH_ENABLED=false, as its Helm chart sets it, "
    "or a repair can erase a producer's write"
)
"""The batch consumer saves only an aspect's last write, and checks its condition against the database."""

NO_WAY_TO_WRITE = (
    "Set datahub.server, and a datahub.token that may edit entities. "
    f"Or set repair.via: kafka, for which {BATCH_WARNING}."
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_MS = 253_402_300_799_999  # the end of 9999, which a time in the wrong unit is past


def conditional(proposal: Proposal, unmodified_since: int, writer: str) -> Proposal:
    """The proposal, such that GMS takes it only while it holds the write that its systemMetadata came from.

    The time guards what the version cannot: versions start again after a hard delete.
    """
    since = _EPOCH + timedelta(milliseconds=min(unmodified_since, _LAST_MS))
    metadata = dict(proposal.system_metadata)
    metadata.pop("properties", None)  # GMS's own. With their `isNoOp` it would not tell of the write
    headers = {
        "If-Version-Match": str(metadata.pop("version", None) or 1),
        "If-Unmodified-Since": since.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        WRITER_HEADER: writer,
    }
    return replace(proposal, system_metadata=metadata, headers=headers)
