"""Settings for OpenLineage events."""

from streamheal.settings.kafka import TopicName
from streamheal.settings.section import Section


class OpenLineageSettings(Section):
    topic: TopicName | None = None
