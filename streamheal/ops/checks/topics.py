"""Checks of the topics and their settings."""

from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches

from streamheal.errors import TryAgainError
from streamheal.kafka.groups import offsets_of
from streamheal.kafka.topics import COMPACTED as COMPACTED_CONFIG
from streamheal.kafka.topics import DAY_MS, KEPT_FOREVER, audit_config, create_topic
from streamheal.ops.checks.findings import COMPACTED, CheckResult, Setup, fail, ok, warn

DATAHUB_RECORD_BYTES = 5 << 20


def topics(setup: Setup) -> Iterator[CheckResult]:
    present = setup.clients.cluster().topics
    settings, needed = setup.settings, setup.reads
    # Only the relay creates it, and before a cut-over nothing needs it yet.
    if not settings.relay.enabled and (settings.runs_repair or settings.openlineage.topic):
        needed["topics.output"] = settings.topics.output
    missing = {setting: topic for setting, topic in needed.items() if topic not in present}
    for setting, topic in missing.items():
        nearest = get_close_matches(
            topic, present.keys() - {*needed.values(), *setup.writes.values()}, 1, 0.8
        )
        yield fail(
            f"{topic} does not exist, or these credentials cannot see it",
            f"Create it, or correct {setting}" + (f": there is a topic {nearest[0]}." if nearest else "."),
        )
    if not missing:
        to_make = ", ".join(_to_create(setup))
        yield ok(f"found {', '.join(needed.values())}" + (f"; will create {to_make}" if to_make else ""))
    yield from _creation(setup)
    for topic in setup.writes.values():
        if topic in present and not setup.config(topic):
            yield warn(
                f"cannot read the settings of {topic}, so its size limit and compaction go unchecked",
                f"Grant DESCRIBE_CONFIGS on {topic}.",
            )


def _to_create(setup: Setup) -> dict[str, tuple[Mapping[str, str], int]]:
    """The config and the number of partitions of each missing topic that streamheal would create."""
    settings, names = setup.settings, setup.settings.topics
    wanted: dict[str | None, tuple[Mapping[str, str], int]] = {}
    if settings.relay.enabled:
        wanted[names.output] = (
            {},
            len(setup.clients.partitions(names.input)) if setup.exists(names.input) else 1,
        )
    wanted |= {
        topic: (COMPACTED_CONFIG, 1) for setting, topic in setup.writes.items() if setting in COMPACTED
    }
    wanted[names.audit] = audit_config(names), 1
    wanted[names.dead_letter] = KEPT_FOREVER, 1
    wanted[settings.openlineage.topic] = {}, 1
    return {topic: how for topic, how in wanted.items() if topic and not setup.exists(topic)}


def _creation(setup: Setup) -> Iterator[CheckResult]:
    """Has the broker validate each creation, which creates nothing."""
    source, needed = _largest_proposal(setup)
    for topic, how in _to_create(setup).items():
        try:
            made = create_topic(setup.clients, setup.settings.topics, topic, *how, validate_only=True)
        except TryAgainError as error:
            yield fail(
                str(error),
                f"Grant CREATE on {topic}, correct topics.replication_factor, or create it yourself.",
            )
            continue
        if made is None:
            continue
        if int(made.config.get("max.message.bytes", 0)) < needed:
            fix = f"Raise the broker's ceiling or topics.max_message_bytes, or lower the limit of {source}."
            tell = _too_small(setup, topic)
            yield tell(f"{topic} would be created with {made.sizes}, but {source} takes {needed} bytes", fix)
        elif made.refusal:
            yield warn(
                f"{topic} would be created with {made.sizes}, since the broker says: {made.refusal}",
                "Nothing, if those will do. Or set topics.max_message_bytes and topics.segment_bytes.",
            )


def _largest_proposal(setup: Setup) -> tuple[str, int]:
    """The topic that bounds the size of a proposal, and its limit."""
    settings = setup.settings
    source = settings.topics.input if settings.relay.enabled else settings.topics.output
    return source, int(setup.config(source).get("max.message.bytes", DATAHUB_RECORD_BYTES))


def _too_small(setup: Setup, topic: str) -> Callable[[str, str], CheckResult]:
    topics = setup.settings.topics
    return warn if topic == topics.output and topics.dead_letter else fail


def size_limits(setup: Setup) -> Iterator[CheckResult]:
    source, needed = _largest_proposal(setup)
    problems = []
    for topic in setup.writes.values():
        limit = int(setup.config(topic).get("max.message.bytes", needed))
        if limit < needed:
            tell = _too_small(setup, topic)
            fix = f"Set max.message.bytes on {topic} to at least {needed}."
            problems.append(tell(f"{topic} takes {limit} bytes, but {source} takes {needed}", fix))
    yield from problems or [ok(f"no topic that streamheal writes takes less than {needed} bytes")]


def compaction(setup: Setup) -> Iterator[CheckResult]:
    problems = []
    for setting, topic in setup.writes.items():
        wanted = "compact" if setting in COMPACTED else "delete"
        policy = setup.config(topic).get("cleanup.policy", wanted)
        if policy != wanted:
            loss = "its records expire" if wanted == "compact" else "a record can erase another with its key"
            fix = f"Set cleanup.policy={wanted} on {topic}."
            problems.append(fail(f"{topic} has cleanup.policy={policy}, so {loss}", fix))
    yield from problems or [ok("no topic has a cleanup.policy that loses records")]


def changelog_retention(setup: Setup) -> Iterator[CheckResult]:
    settings, clients, topic = setup.settings, setup.clients, setup.settings.topics.changelog
    if not setup.exists(topic):
        yield CheckResult("skip", "needs the changelog topic")
        return
    read = offsets_of(clients, f"{settings.kafka.group}-catalog", topic)
    if all(read.get(number, 0) >= first for number, (first, _) in clients.ranges(topic).items()):
        yield ok(f"{topic} still holds every event that streamheal has yet to read")
    elif settings.datahub.server:
        yield ok(f"early events of {topic} have expired; a snapshot from GMS replaces them")
    elif settings.catalog.assume_complete:
        yield warn(
            f"early events of {topic} have expired, and catalog.assume_complete takes the rest for all",
            "Set datahub.server, unless every dataset has been ingested again since.",
        )
    else:
        yield fail(
            f"early events of {topic} have expired, so the table is partial and nothing would be healed",
            "Set datahub.server, so that streamheal takes a snapshot.",
        )
    retention = int(setup.config(topic).get("retention.ms", -1))
    if 0 <= retention < DAY_MS:
        yield warn(
            f"{topic} keeps events for {retention / 3_600_000:.1f} hours, so a longer outage loses some",
            f"Set retention.ms on {topic} to at least {DAY_MS}.",
        )
