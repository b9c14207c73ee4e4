"""Lineage aspects from bytes to bytes, in one process, beside DataHub's own processor."""

import random
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata.schema_classes import MetadataChangeProposalClass

from benchmarks import workload
from benchmarks.timing import check, clock, medians, settle, show, timed
from benchmarks.workload import COLUMNS, Proposal, Workload, is_right, table_urn
from streamheal.catalog import Table
from streamheal.catalog.disk import DiskStore
from streamheal.heal import Healer
from streamheal.ledger.journal import Journal
from streamheal.ledger.ledger import Ledger
from streamheal.metrics import Metrics
from streamheal.names.rules import RULES
from streamheal.relay.proposals import ProposalHealer
from streamheal.settings import Settings
from streamheal.wire.framings import codec_for
from tests.support import avro
from tests.support.oracle import ASPECTS, Oracle
from tests.support.registry import BuiltInRegistry

HEAL = {"stamp_match_type": True, "same_platform": True}
_BATCH = 500
_PROCESSOR_SAMPLE = 1500


class InputRecord:
    def __init__(self, value: bytes) -> None:
        self._value = value

    def value(self) -> bytes:
        return self._value

    def topic(self) -> str:
        return "input"

    def partition(self) -> int:
        return 0

    offset = partition


class Bench:
    """The relay's own healer on a table on disk, with the ledger, audit, metrics and learning on."""

    def __init__(self, table: Table, ledger: Ledger, registry_url: str) -> None:
        self._table, self._ledger, self._url = table, ledger, registry_url

    def rate(self, proposals: Sequence[Proposal], rules: Sequence[str] = ("case",)) -> float:
        """Starts with nothing remembered."""
        settings = Settings.model_validate(
            {"kafka": {"schema_registry_url": self._url}, "heal": {**HEAL, "rules": rules}}
        )
        healer, registry = Healer(self._table, settings.heal), codec_for(settings)
        registry.layout(avro.PROPOSAL)
        journal = Journal(self._ledger, healer, repair=False, shadow=False)
        relay = ProposalHealer(settings, healer, journal, None, registry, Metrics())
        seconds = 0.0
        settle()
        for start in range(0, len(proposals), _BATCH):
            batch = [InputRecord(each.value) for each in proposals[start : start + _BATCH]]
            started = clock()
            work = relay.heal(batch)
            relay.count([work])
            relay.forget()  # stands in for the topics, which would bring back what is held
            seconds += clock() - started
            outputs = [work.healed.get(index, value) for index, value in enumerate(work.values)]
            check(all(map(is_right, proposals[start : start + _BATCH], outputs)), "streamheal")
        return len(proposals) / seconds


class Processor:
    """DataHub's processor with its catalog cached, between fastavro's reader and writer."""

    def __init__(self, given: Workload) -> None:
        self._oracle = Oracle(given.catalog)
        covered = (
            each
            for each in given.proposals
            if each.expected is not None and avro.unframe(each.value)["aspectName"] in ASPECTS
        )
        sample = list(islice(covered, _PROCESSOR_SAMPLE))
        # This fills its cache. It is timed only where it gives the answer that streamheal is held to.
        self._sample = [
            each for each, output in zip(sample, self._run(sample), strict=True) if is_right(each, output)
        ]
        check(len(self._sample) > 0.7 * len(sample), "DataHub's processor")

    def rate(self) -> float:
        seconds, outputs = timed(lambda: self._run(self._sample))
        check(all(map(is_right, self._sample, outputs)), "DataHub's processor")
        return len(self._sample) / seconds

    def _run(self, proposals: Sequence[Proposal]) -> list[bytes]:
        units = (self._typed(each.value).as_workunit() for each in proposals)
        return [
            avro.frame(unit.metadata.make_mcp().to_obj(tuples=True))
            for unit in self._oracle.processor.process(units)
        ]

    @staticmethod
    def _typed(value: bytes) -> Any:
        return MetadataChangeProposalWrapper.try_from_mcpc(
            MetadataChangeProposalClass.from_obj(avro.unframe(value), tuples=True)
        )


@contextmanager
def bench_on(catalog: Iterator[tuple[str, tuple[str, ...]]]) -> Iterator[Bench]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(DiskStore(Path(folder, "table"))) as table_store,
        closing(DiskStore(Path(folder, "ledger"))) as ledger_store,
        BuiltInRegistry() as registry,
    ):
        table, facts = Table(table_store, assume_complete=True), workload.catalog_facts(catalog)
        while batch := list(islice(facts, 50_000)):
            table.apply(batch)
        yield Bench(table, Ledger(ledger_store), registry.url)


def _against_the_processor(bench: Bench, given: Workload, repeats: int) -> None:
    proposals = [each for each in given.proposals if each.expected is not None]
    sides = {"DataHub's processor": Processor(given).rate, "streamheal": lambda: bench.rate(proposals)}
    rates = medians(sides, repeats)
    for name, rate in rates.items():
        show(name, f"{rate:,.0f} aspects/s")
    show("streamheal / processor", f"{rates['streamheal'] / rates[next(iter(sides))]:.1f} times")


def repeated(repeats: int, folder: Path | None) -> None:
    """Lineage aspects, each reference seen about ten times"""
    given = workload.from_folder(folder) if folder else workload.repeating(20_000)
    with bench_on(iter(given.catalog.items())) as bench:
        _against_the_processor(bench, given, repeats)


def distinct(repeats: int, folder: Path | None) -> None:
    """Lineage aspects, 1,000,000 datasets, references that never repeat"""
    given = workload.never_repeating(20_000, 1_000_000)
    with bench_on((table_urn(n), COLUMNS) for n in range(1_000_000)) as bench:
        _against_the_processor(bench, given, repeats)


def rules(repeats: int, folder: Path | None) -> None:
    """All rules against `case` alone, where a tenth of the references are unresolved and so try each"""
    for name, given in (
        ("references seen about ten times", workload.repeating(20_000, unresolved=True)),
        ("references that never repeat", workload.never_repeating(20_000, 1_000_000, unresolved=True)),
    ):
        with bench_on(iter(given.catalog.items())) as bench:
            rate = partial(bench.rate, given.proposals)
            rates = medians({"case": rate, "all": partial(rate, RULES)}, repeats)
        show(
            name, f"{rates['all']:,.0f} / {rates['case']:,.0f} aspects/s, {rates['all'] / rates['case']:.0%}"
        )


def wide(repeats: int, folder: Path | None) -> None:
    """One aspect with many column references"""
    small, large = (workload.lineage(random.Random(5), 0, count(), columns) for columns in (2000, 20_000))
    with bench_on((table_urn(n), COLUMNS) for n in range(1000)) as bench:
        times = medians(
            {"2,000": lambda: 1 / bench.rate([small]), "20,000": lambda: 1 / bench.rate([large])}, 3 * repeats
        )
    for name, seconds in times.items():
        show(f"{name} references", f"{seconds * 1000:.1f} ms")
    show("20,000 / 2,000", f"{times['20,000'] / times['2,000']:.1f} times")
