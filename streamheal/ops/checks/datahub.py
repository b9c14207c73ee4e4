"""Checks of the schema registry, of the records' framing, and of GMS."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from confluent_kafka import Message

from streamheal.catalog.coverage import Coverage
from streamheal.catalog.records import CatalogRecord, CoverageMark
from streamheal.errors import StreamhealError, TryAgainError, UnreadableError
from streamheal.formats import Decoder
from streamheal.gms.client import PROBE_DATASET, Gms, MissingFeatureError
from streamheal.gms.datasets import slices
from streamheal.gms.features import BATCH_GET, ENTITY_SCROLL, FEATURES, RELATIONSHIP_SCROLL, Feature
from streamheal.kafka.reader import records_from
from streamheal.ops.checks.findings import CheckResult, Setup, fail, ok, warn
from streamheal.ops.passthrough import PREFIX
from streamheal.wire.codec import Codec
from streamheal.wire.conditional import BATCH_WARNING, NO_WAY_TO_WRITE
from streamheal.wire.framings import codec_for

_SAMPLE_PER_PARTITION = 10
_MAX_SAMPLE = 200
# A call that tries each feature which can be tried without a write.
_PROBES: dict[Feature, Callable[[Gms], object]] = {
    BATCH_GET: lambda gms: gms.read([PROBE_DATASET], ["datasetKey"]),
    ENTITY_SCROLL: lambda gms: next(gms.scroll("dataset", ["datasetKey"], page_size=1)),
    RELATIONSHIP_SCROLL: lambda gms: gms.referrers(PROBE_DATASET),
}


def registry(setup: Setup) -> Iterator[CheckResult]:
    settings, codec = setup.settings, codec_for(setup.settings)
    is_built_in = codec.registry_name.endswith(PREFIX.rstrip("/"))
    pair = (settings.topics.input, settings.topics.output) if is_built_in and settings.relay.enabled else ()
    try:
        served = next(filter(codec.latest, codec.subjects), None)
        unknown = [topic for topic in pair if not codec.latest(codec.subject_of(topic))]
    except StreamhealError as error:
        yield fail(str(error), codec.registry_advice)
        return
    if served:
        yield ok(f"{codec.registry_name} serves {served}")
    else:
        yield warn(
            f"{codec.registry_name} has no subject {' or '.join(codec.subjects)}",
            f"Correct {codec.registry_setting}, or name DataHub's proposal topic in topics.input or "
            "topics.output, unless the registry is new and nothing has been ingested.",
        )
    if unknown and not settings.http.registry_passthrough:
        yield warn(
            f"DataHub's registry answers 404 for {' and '.join(unknown)}, so its clients cannot write there",
            f"Set http.registry_passthrough, and give those clients streamheal's {PREFIX} as their registry.",
        )


def framing(setup: Setup) -> Iterator[CheckResult]:
    clients, codec = setup.clients, codec_for(setup.settings)
    for setting, topic in setup.reads.items():
        if not setup.exists(topic):
            continue
        ranges = clients.ranges(topic)
        starts = {number: max(low, high - _SAMPLE_PER_PARTITION) for number, (low, high) in ranges.items()}
        errors = [
            _error_in(each, codec) for each in islice(records_from(clients, topic, starts), _MAX_SAMPLE)
        ]
        bad = [error for error in errors if error]
        if not errors:
            yield CheckResult("skip", f"{topic} is empty")
        elif not bad:
            yield ok(f"the newest records of {topic} are readable ({len(errors)} sampled)")
        else:
            yield (fail if len(bad) == len(errors) else warn)(
                f"{len(bad)} of the last {len(errors)} records of {topic} are unreadable: {bad[-1]}",
                _framing_fix(bad[-1].reason, codec, setting),
            )


def _framing_fix(reason: str, codec: Codec, topic_setting: str) -> str:
    if reason == "foreign_framing":
        return "Set kafka.glue if DataHub uses AWS Glue's registry, and leave it unset if not."
    if reason in ("unknown_schema", "foreign_schema"):
        return f"Set {codec.registry_setting} to the registry that the producers use."
    return f"Mend the producer that wrote them, or correct {topic_setting}."


def _error_in(message: Message, codec: Codec) -> UnreadableError | None:
    try:
        codec.tail(codec.decode(message.value()))
    except UnreadableError as error:
        return error
    return None


def gms(setup: Setup) -> Iterator[CheckResult]:
    if setup.settings.datahub.server is None:
        yield warn("no GMS is set, so the table knows only what the changelog holds", "Set datahub.server.")
        return
    client = Gms(setup.settings.datahub, retries=0)
    try:
        version = client.version()
        with suppress(MissingFeatureError):  # the check of versions reports that
            _PROBES[ENTITY_SCROLL](client)
        aliases = client.aliases_ready()
    except TryAgainError as error:
        yield fail(str(error), "Correct datahub.server, datahub.token or datahub.ca_file.")
        return
    yield ok(f"{client.name} is {version or 'of an unknown version'}, and accepts these credentials")
    if not aliases and setup.settings.has_kafka and not _has_snapshots(setup):
        yield warn(
            "GMS has not finished its dataset aliases, so only a finished snapshot can settle a name",
            "Run `streamheal catalog sync` before the first start, or wait for DataHub's upgrade job.",
        )


def _has_snapshots(setup: Setup) -> bool:
    """Whether the catalog topic has a snapshot of each slice, with no gap in the changelog after it."""
    topic = setup.settings.topics.catalog
    decode = Decoder[CatalogRecord](CatalogRecord, topic)
    try:
        records = records_from(setup.clients, topic) if setup.exists(topic) else ()
        others = (
            decode(each.value() or b"") for each in records if not (each.key() or b"").startswith(b"fact|")
        )
        marks = [each for each in others if isinstance(each, CoverageMark)]
    except TryAgainError:  # the checks of the broker report that
        return False
    coverage = Coverage(marks, assume_complete=False, has_gms=True)
    return coverage.whole or all(part in coverage.snapshots for part in slices(setup.settings.heal))


def versions(setup: Setup) -> Iterator[CheckResult]:
    settings = setup.settings
    if settings.datahub.server is None:
        yield CheckResult("skip", "needs datahub.server")
        return
    client = Gms(settings.datahub, retries=0)
    version, problems = client.core_version(), []
    for feature in FEATURES:
        stops = feature.stops_service(settings)
        if (stops or feature.limits_service) and _lacks(client, feature, version):
            message = str(client.missing(feature, version))
            problems.append((fail if stops else warn)(message, "Upgrade DataHub, or do without that."))
    yield from problems or [ok(f"DataHub {version or 'of an unknown version'} has what these settings use")]


def _lacks(client: Gms, feature: Feature, version: str | None) -> bool:
    if feature.is_in(version) is False:
        return True
    try:
        if probe := _PROBES.get(feature):
            probe(client)
    except MissingFeatureError:
        return True
    return False


def match_type(setup: Setup) -> Iterator[CheckResult]:
    stamp, known = setup.settings.heal.stamp_match_type, None
    if stamp is False:
        yield ok("it is not stamped")
        return
    if setup.settings.datahub.server:
        known = Gms(setup.settings.datahub, retries=0).has_match_type()
    if known:
        yield ok("GMS has the field, so it is stamped")
    elif stamp == "auto":
        yield ok("it is not stamped, since GMS is not known to have the field")
    elif known is None:
        yield warn(
            "it is stamped, and with no GMS to ask nothing shows that DataHub is 1.7 or newer",
            "Set datahub.server, or set heal.stamp_match_type to auto.",
        )
    else:
        yield fail(
            "it is stamped, but GMS is not known to be 1.7 or newer; an older one rejects the whole aspect",
            "Set heal.stamp_match_type to auto.",
        )


def repair_writes(setup: Setup) -> Iterator[CheckResult]:
    settings = setup.settings
    grant = "Give datahub.token the Edit Entity privilege."
    if not settings.runs_repair:
        yield ok("repair is off")
    elif not settings.repairs_by_rest:
        yield warn(
            f"repairs go by Kafka, so {BATCH_WARNING}",
            "Make sure of that, or set datahub.server and leave repair.via at auto.",
        )
    elif not settings.can_repair:
        yield (warn if settings.shadow else fail)("repair has no safe way to write", NO_WAY_TO_WRITE)
    elif Gms(settings.datahub, retries=0).may_write():
        yield ok("repairs go by REST, and the token may edit datasets")
    else:
        yield fail("the token may not edit datasets, so repair cannot write", grant)
