"""Teaches the table from proposals that DataHub has not written yet."""

from streamheal.catalog import Table
from streamheal.catalog.events import IN_FLIGHT_ASPECTS, VALUED_ASPECTS, in_flight_facets
from streamheal.stream.formats import to_send
from streamheal.stream.sender import Send
from streamheal.wire.aspects import parse_aspect
from streamheal.wire.envelope import Head


class Learner:
    """For one thread."""

    aspects = IN_FLIGHT_ASPECTS

    def __init__(self, table: Table, topic: str) -> None:
        self._table = table
        self._topic = topic
        self.forget = table.unlearn

    def learn(self, head: Head) -> list[Send]:
        """The next record is healed with this known. What is returned tells the other replicas."""
        if head.entity_type != "dataset" or head.aspect is None:
            return []
        name = head.aspect_name or ""
        aspect = parse_aspect(head.aspect) if name in VALUED_ASPECTS else None
        facts = self._table.learn(head.entity, in_flight_facets(head.change_type, name, aspect))
        return [to_send(self._topic, fact) for fact in facts]
