"""Checks of the connection to Kafka, of what the credentials may do, and of the consumer groups."""

from collections.abc import Iterator
from contextlib import closing, suppress

from confluent_kafka import KafkaError, KafkaException

from streamheal.errors import TryAgainError
from streamheal.kafka.clients import TIMEOUT_SECONDS, Clients
from streamheal.kafka.fencing import UNFENCED, must_fence, obstacle
from streamheal.kafka.groups import all_groups, members, offsets_of
from streamheal.kafka.reader import records_from
from streamheal.kafka.rights import group_rights, topic_rights
from streamheal.ops.checks.findings import COMPACTED, CheckResult, Setup, fail, ok, warn
from streamheal.ops.cutover import replay_danger
from streamheal.ops.failed_proposals import lacking_rights

_ADDRESS_FIX = "Correct kafka.bootstrap, or kafka.client's security.protocol for a TLS or SASL listener."
_CONNECTION_FIXES = {
    KafkaError._AUTHENTICATION: "Correct sasl.mechanism, sasl.username and sasl.password under kafka.client.",
    KafkaError._SSL: "Correct security.protocol and the ssl.* files under kafka.client.",
}


def broker(setup: Setup) -> Iterator[CheckResult]:
    errors: list[KafkaError] = []
    kafka = setup.settings.kafka
    with closing(setup.clients.consumer(f"{kafka.group}-reader", {"error_cb": errors.append})) as probe:
        probe.poll(0)  # runs the OAuth callback
        with suppress(KafkaException):
            brokers = probe.list_topics(timeout=TIMEOUT_SECONDS).brokers
            yield ok(f"{kafka.bootstrap} answers; brokers in the cluster: {len(brokers)}")
            return
        probe.poll(0)
    cause = min(errors, key=lambda error: error.code() not in _CONNECTION_FIXES, default=None)
    fix = _CONNECTION_FIXES.get(cause.code() if cause else 0, _ADDRESS_FIX)
    if kafka.msk_iam and cause and cause.code() == KafkaError._AUTHENTICATION:
        fix = "Correct kafka.msk_iam.region, or allow these AWS credentials kafka-cluster:Connect."
    yield fail(f"cannot use Kafka at {kafka.bootstrap}: {cause.str() if cause else 'no answer'}", fix)


def credentials(setup: Setup) -> Iterator[CheckResult]:
    problems = [*_topic_rights(setup), *_group_rights(setup), *_transactions(setup)]
    yield from problems or [ok("they allow every read and write on the topics that exist, and on the groups")]


def _transactions(setup: Setup) -> Iterator[CheckResult]:
    is_needed = must_fence(setup.settings)
    if (is_needed or setup.settings.kafka.fencing == "auto") and (found := obstacle(setup.clients)):
        yield (fail if is_needed else warn)(
            f"they cannot use transactions, {UNFENCED}: {found.cause}", found.fix
        )


def _topic_rights(setup: Setup) -> Iterator[CheckResult]:
    needs = {topic: {"READ"} for topic in setup.reads.values()}
    for setting, topic in setup.writes.items():
        needs[topic] = {"READ", "WRITE"} if setting in COMPACTED else {"WRITE"}
    if (events := setup.settings.openlineage).topic:
        needs[events.topic] = {"READ", "WRITE"} if events.http.enabled else {"READ"}
    granted = topic_rights(setup.clients, [topic for topic in needs if setup.exists(topic)])
    if None in granted.values():
        yield warn(
            "the broker does not say what they allow on topics", "Compare the ACLs with the docs by hand."
        )
        return
    for topic, operations in granted.items():
        if lacking := " and ".join(sorted(needs[topic] - (operations or set()))):
            yield fail(f"they lack {lacking} on the topic {topic}", f"Grant {lacking} on {topic}.")


def _group_rights(setup: Setup) -> Iterator[CheckResult]:
    settings = setup.settings
    group = settings.kafka.group
    needs = {f"{group}-catalog": "READ"}
    needs |= {group: "READ", settings.datahub.consumer_group: "DESCRIBE"} if settings.relay.enabled else {}
    needs |= {f"{group}-repair": "READ"} if settings.runs_repair else {}
    needs |= {f"{group}-openlineage": "READ"} if settings.openlineage.topic else {}
    for name, granted in group_rights(setup.clients, needs).items():
        if granted is not None and needs[name] not in granted:
            yield fail(f"they lack {needs[name]} on the group {name}", f"Grant {needs[name]} on {name}.")


def failed_proposals(setup: Setup) -> Iterator[CheckResult]:
    topic = setup.settings.topics.failed
    if not setup.exists(topic):
        fix = f"Correct topics.failed, or grant READ on {topic}."
        yield CheckResult("skip", f"{topic} does not exist, or these credentials cannot see it", fix)
    elif lacking := lacking_rights(setup.settings, setup.clients):
        yield warn(
            "DataHub's refusals of changed proposals would go unnoticed", f"Grant {' and '.join(lacking)}."
        )
    else:
        yield ok(f"the service can follow {topic}")


def cutover(setup: Setup) -> Iterator[CheckResult]:
    settings = setup.settings
    if not settings.relay.enabled:
        yield ok("the relay is off, so none is needed")
    elif not setup.exists(settings.topics.input):
        yield CheckResult("skip", "needs the input topic")
    elif danger := replay_danger(settings, setup.clients):
        yield fail(danger, "Stop DataHub's consumer and run `streamheal cutover`.")
    else:
        yield ok(f"DataHub's consumer is not ahead of streamheal on {settings.topics.input}")


def output_readers(setup: Setup) -> Iterator[CheckResult]:
    settings, clients = setup.settings, setup.clients
    topic, datahub = settings.topics.output, settings.datahub.consumer_group
    fix = f"Start DataHub's consumer with METADATA_CHANGE_PROPOSAL_TOPIC_NAME={topic}."
    if not setup.exists(topic):
        yield warn(f"nobody reads {topic}, which does not exist yet", fix)
        return
    try:
        running = members(clients, sorted({datahub, *all_groups(clients)}))
    except TryAgainError:  # one group that these credentials may list but not describe
        running = members(clients, [datahub])
    readers = [group for group, each in running.items() if any(topic in topics for topics in each)]
    if datahub in readers:
        yield ok(f"{datahub} reads {topic}")
    elif readers:
        yield warn(
            f"{topic} is read by {', '.join(readers)}, but not by {datahub}",
            f"If one of those is DataHub's, set datahub.consumer_group to it. If not: {fix}",
        )
    elif _has_unread(clients, datahub, topic):
        yield fail(f"nobody reads {topic}, where proposals wait", fix)
    else:
        yield warn(f"nobody reads {topic} now", fix)


def _has_unread(clients: Clients, group: str, topic: str) -> bool:
    read, ranges = offsets_of(clients, group, topic), clients.ranges(topic)
    starts = {number: min(high, max(low, read.get(number, 0))) for number, (low, high) in ranges.items()}
    try:
        return next(records_from(clients, topic, starts), None) is not None
    except TryAgainError:  # no right to read it; the last offset is usually a commit marker's
        return any(high - starts[number] > 1 for number, (_, high) in ranges.items())
