"""The checks, in the order in which their failures are best mended."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

from streamheal.errors import SettingsError, StreamhealError
from streamheal.ops.checks import broker, datahub, local, rules, topics
from streamheal.ops.checks.findings import CheckResult, Setup, fail
from streamheal.settings import Settings

Checks = tuple[tuple[str, Callable[[Setup], Iterator[CheckResult]], tuple[str, ...]], ...]
"""The name of each check, the check, and the checks that must not have failed."""

CHECKS: Checks = (
    ("broker", broker.broker, ()),
    ("credentials", broker.credentials, ("broker",)),
    ("topics", topics.topics, ("broker",)),
    ("size_limits", topics.size_limits, ("broker",)),
    ("compaction", topics.compaction, ("broker",)),
    ("registry", datahub.registry, ()),
    ("framing", datahub.framing, ("broker", "credentials", "registry")),
    ("gms", datahub.gms, ()),
    ("versions", datahub.versions, ("gms",)),
    ("match_type", datahub.match_type, ("gms",)),
    ("repair_writes", datahub.repair_writes, ("gms",)),
    ("rule_targets", rules.targets, ("broker", "credentials", "gms")),
    ("changelog", topics.changelog_retention, ("broker", "credentials")),
    ("refusals", broker.failed_proposals, ("broker",)),
    ("cutover", broker.cutover, ("broker", "credentials")),
    ("output_readers", broker.output_readers, ("broker", "credentials")),
)
# With a GMS and no Kafka, only the commands can run.
WITHOUT_KAFKA: Checks = (
    ("ledger", local.ledger, ()),
    ("gms", datahub.gms, ()),
    ("versions", datahub.versions, ("gms",)),
    ("match_type", datahub.match_type, ("gms",)),
    ("repair_writes", local.writes, ("gms",)),
    ("rule_targets", rules.targets, ("gms",)),
)


def run_checks(settings: Settings) -> Iterator[tuple[str, CheckResult]]:
    """Each finding with its check's name, as soon as it is known. Nothing is created or written."""
    failed: set[str] = set()
    if not (settings.has_kafka or settings.datahub.server):
        raise SettingsError("there is nothing to check: set datahub.server, kafka.bootstrap or both")
    with ExitStack() as resources:
        setup = Setup(settings, resources)
        for name, check, needs in CHECKS if settings.has_kafka else WITHOUT_KAFKA:
            blocker = next((each for each in needs if each in failed), None)
            for finding in [CheckResult("skip", f"needs {blocker}")] if blocker else _guarded(check, setup):
                if finding.status == "fail":
                    failed.add(name)
                yield name, finding


def _guarded(check: Callable[[Setup], Iterator[CheckResult]], setup: Setup) -> Iterator[CheckResult]:
    try:
        yield from check(setup)
    except SettingsError:
        raise
    except StreamhealError as error:
        yield fail(str(error), "Restore that service or grant that access, and check again.")
