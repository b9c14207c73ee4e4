"""Turns proposals into records as DataHub's Kafka sink would, and publishes those of a command."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from streamheal.kafka.sender import Send, Sender
from streamheal.kafka.workers import session
from streamheal.lineage.proposal import Proposal
from streamheal.settings import Settings
from streamheal.wire.codec import Codec
from streamheal.wire.framings import codec_for


class ProposalEncoder:
    """Makes the records for one proposal topic."""

    def __init__(self, codec: Codec, topic: str) -> None:
        self._codec = codec
        self._topic = topic

    def encode(self, proposal: Proposal) -> Send:
        """Keyed by entity, to keep its writes in order. Raises TryAgainError while the registry is away."""
        return Send(self._topic, self._codec.encode(proposal), proposal.entity.encode())


@contextmanager
def publisher(settings: Settings) -> Iterator[Callable[[Sequence[Proposal]], None]]:
    """Gives a function that sends proposals to the input topic, and returns once all are acknowledged.

    Fails before anything is sent if the topic or the registry is missing. It creates no topic.
    """
    codec = codec_for(settings, refresh_seconds=math.inf)
    codec.writing_layout()
    encoder = ProposalEncoder(codec, settings.topics.input)
    with session(settings) as (clients, _, _), closing(Sender(clients)) as sender:
        clients.partitions(settings.topics.input)

        def publish(proposals: Sequence[Proposal]) -> None:
            sender.send_all(map(encoder.encode, proposals))
            sender.drain()

        yield publish
