"""Which schemas show the same tables on two platforms, as Athena shows those of Glue."""

from collections import defaultdict

from streamheal.analysis.matching.changes import TablePlace, locate, place_of, take_apart
from streamheal.lineage.edges import apply_write
from streamheal.lineage.locations import SIBLINGS
from streamheal.lineage.proposal import Proposal
from streamheal.names.platforms import METASTORE, holds_tables, known_platform, may_be_one_system
from streamheal.names.urns import DATASET_PREFIX, parse_dataset


class Views:
    """Learns them from the COPY edges and siblings that connectors write between tables of one name."""

    def __init__(self) -> None:
        self._of: dict[TablePlace, set[TablePlace]] = defaultdict(set)

    def of(self, place: TablePlace) -> set[TablePlace]:
        """The other places that show the tables of this one."""
        return self._of.get(place, set())

    def take(self, write: Proposal) -> None:
        """For a write that is known to be readable."""
        if not write.entity.startswith(DATASET_PREFIX):
            return
        platform = take_apart(write.entity)[0]
        if write.aspect_name == SIBLINGS and holds_tables(platform):
            for edge in apply_write({}, write):
                self._link(write.entity, edge.urn)
        elif write.aspect_name == "upstreamLineage" and known_platform(platform).family == METASTORE:
            for edge, entry in apply_write({}, write).items():
                # Between unrelated platforms, a COPY edge leads to a real copy.
                is_copy = edge.field == "upstreams" and entry.get("type") == "COPY"
                if is_copy and may_be_one_system(take_apart(edge.urn)[0], platform):
                    self._link(write.entity, edge.urn)

    def _link(self, one: str, other: str) -> None:
        if not (parse_dataset(one) and parse_dataset(other)):
            return
        (key, table), (other_key, other_table) = locate(one), locate(other)
        place, other_place = place_of(key), place_of(other_key)
        is_same_name = table == other_table and place.parts[-1:] == other_place.parts[-1:]
        if is_same_name and place.platform != other_place.platform and holds_tables(other_place.platform):
            self._of[place].add(other_place)
            self._of[other_place].add(place)
