"""Moves the ledger and the audit that commands kept in the state folder to Kafka, once there is one."""

import logging
from collections.abc import Callable
from contextlib import closing

import msgspec
from confluent_kafka import murmur2

from streamheal.formats import Pair, encode
from streamheal.kafka.clients import Clients
from streamheal.kafka.compacted import pairs_to_send
from streamheal.kafka.sender import Sender
from streamheal.kafka.topics import audit_config, ensure_topic
from streamheal.ledger.holds import holding
from streamheal.ledger.ledger import Ledger
from streamheal.ledger.local import ledger_file, open_local_ledger
from streamheal.ledger.migrations import LedgerDecoder
from streamheal.ledger.records import Stored, Undone, split_subject
from streamheal.settings import Settings

log = logging.getLogger(__name__)


def awaits_handover(settings: Settings) -> bool:
    """Whether the state folder has a ledger that is not on the topics yet."""
    if not ledger_file(settings.state_dir).exists():
        return False
    with open_local_ledger(settings.state_dir) as local:
        handover = local.handover()
    return handover is None or not handover[2]


def where_the_ledger_is(settings: Settings) -> str:
    """A sentence for the user of a command."""
    path = ledger_file(settings.state_dir.absolute())
    if not settings.has_kafka:
        return f"The ledger is in {path}, since kafka.bootstrap is not set."
    sentence = f"The ledger is in the Kafka topic {settings.topics.ledger}."
    if awaits_handover(settings):
        sentence += f" What {path} holds is not on the topics yet: the service or any --apply moves it there."
    return sentence


def take_over(settings: Settings, clients: Clients, ledger: Ledger, catch_up: Callable[[], None]) -> None:
    """Sends the state folder's ledger and audit, if it has them, to the topics. The file stays where it is.

    `ledger` follows the topic, and `catch_up` brings it up to date. After a failure it can be called again:
    at worst one page of audit records is then sent twice.
    """
    if not awaits_handover(settings):
        return
    topics = settings.topics
    ensure_topic(clients, topics, topics.audit, audit_config(topics))
    changelog = clients.cluster().topics.get(topics.changelog)
    partitions = len(changelog.partitions) if changelog else 1
    with open_local_ledger(settings.state_dir, writing=True) as local, closing(Sender(clients)) as sender:
        _, audit_id, _ = local.handover() or ("", 0, False)
        local.note_handover(topics.ledger, audit_id, finished=False)  # no command may add to it from now on
        catch_up()
        entries = 0
        for page in local.ledger_pages():
            records = [
                record for key, value in page if (record := _for_topic(key, value, ledger, partitions))
            ]
            sender.send_all(pairs_to_send(topics.ledger, records))
            sender.drain()
            entries += len(records)
        for rows in local.audit_pages(audit_id):
            for _, time, entity, value in rows:  # `history` finds a span of time by Kafka's timestamps
                sender.send(topics.audit, value, entity.encode(), timestamp=time)
            sender.drain()
            audit_id = rows[-1][0]
            local.note_handover(topics.ledger, audit_id, finished=False)
        catch_up()
        local.note_handover(topics.ledger, audit_id, finished=True)
    log.info("moved %d ledger entries and the audit from %s to Kafka", entries, local.path)


def _for_topic(key: bytes, value: bytes, ledger: Ledger, partitions: int) -> Pair | None:
    """The record that adds a local entry to the topic. None where the topic's own entry stands."""
    kind, _, name = key.decode().partition("|")
    known = ledger.raw(kind, name)  # type: ignore[arg-type]
    if kind == "undone" and known:
        undone = LedgerDecoder[Undone](Undone, "the ledger file")(value)
        return holding(ledger, name, undone.held) if undone else None
    if kind == "scanned":
        own, seen = LedgerDecoder[Stored](Stored, "the ledger file")(value), ledger.stored(name)
        replaces = bool(own and seen and _knows_more(own, seen))
        if known and not replaces:
            return None
        # Without Kafka the scan could not know the aspect's partition, whose replica looks after it.
        members: dict[str, object] = {**msgspec.json.decode(value, type=dict[str, msgspec.Raw])}
        members["partition"] = murmur2(split_subject(name)[0].encode(), partitions)
        if own and seen and replaces:
            members["time"] = max(own.time, seen.time + 1)  # the newer record counts
        return key, encode(members)
    return None if known else (key, value)


def _knows_more(own: Stored, seen: Stored) -> bool:
    """Whether the topic has only seen the aspect, and no later version of it than the file has."""
    is_same = (seen.version, seen.aspect) == (own.version, own.aspect)
    return not (seen.provenance or seen.attempts) and (is_same or seen.time < own.time)
