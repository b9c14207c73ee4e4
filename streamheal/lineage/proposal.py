"""The one type for a proposal, whether it comes from Kafka, a file or GMS, or is streamheal's own."""

from typing import Any

from msgspec import Struct

from streamheal.names.urns import entity_type


class Proposal(Struct, frozen=True, gc=False):
    """One write of one aspect of one entity: what DataHub calls a metadata change proposal."""

    entity: str
    aspect_name: str
    aspect: Any
    """Parsed JSON, or the operations of a patch. None where there is none, or it is not JSON."""
    change_type: str = "UPSERT"
    system_metadata: dict[str, Any] = {}  # msgspec copies an empty default
    place: str = ""
    """Where it was read, for messages."""
    headers: dict[str, str] = {}
    """Conditions for GMS, such as If-Version-Match. Only streamheal's own proposals have them here."""

    @property
    def entity_type(self) -> str:
        return entity_type(self.entity) or ""

    @property
    def is_patch(self) -> bool:
        return self.change_type == "PATCH"

    @property
    def pipeline(self) -> str | None:
        return name if isinstance(name := self.system_metadata.get("pipelineName"), str) else None

    @property
    def run(self) -> str | None:
        return name if isinstance(name := self.system_metadata.get("runId"), str) else None
