"""Many patches to one entity: what ten times as many cost, in CPU time and in bytes of the ledger."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.timing import check, medians, settle, show
from streamheal.catalog.disk import DiskStore
from streamheal.heal.offline import OfflineHealer
from streamheal.lineage.proposal import Proposal
from tests.support.metadata import healer_of
from tests.support.patching import CASES, Case, PatchedRelay, tables
from tests.support.registry import BuiltInRegistry

_FEW, _MANY = 1_000, 10_000


def _relay(case: Case, count: int, registry_url: str, written: dict[int, int]) -> float:
    """One patch a batch. The time includes taking each batch's records into the ledger's copy on disk."""
    with tempfile.TemporaryDirectory() as folder, closing(DiskStore(Path(folder))) as store:
        relay = PatchedRelay(registry_url, tables(count), store, **case.settings)
        records = [relay.record(case.entity, case.aspect_name, case.patch(n)) for n in range(count)]
        settle()
        started = time.process_time()
        healed = sum(bool(relay.take([each]).healed) for each in records)
        seconds = time.process_time() - started
    check(healed == count, "the relay left a patch unhealed")
    written[count] = relay.ledger_bytes
    return seconds


def _offline(case: Case, count: int) -> float:
    healer = OfflineHealer(healer_of(tables(count), **case.settings["heal"]))
    patches = [Proposal(case.entity, case.aspect_name, case.patch(n), "PATCH") for n in range(count)]
    settle()
    started = time.process_time()
    for each in patches:
        healer.foresee(each)
    healed = sum(bool((done := healer.heal(each).healed) and done.changed) for each in patches)
    list(healer.additions())
    seconds = time.process_time() - started
    check(healed == count, "heal left a patch unhealed")
    return seconds


def _times(side: Callable[[int], float], repeats: int) -> str:
    few, many = medians({str(count): partial(side, count) for count in (_FEW, _MANY)}, repeats).values()
    return f"{few:.2f} s, {many:.2f} s: {many / few:.1f} times"


def patches(repeats: int, folder: Path | None) -> None:
    """1,000 and 10,000 patches to one entity"""
    with BuiltInRegistry() as registry:
        for name, case in CASES.items():
            written: dict[int, int] = {}
            relay = partial(_relay, case, registry_url=registry.url, written=written)
            show(f"relay, {name}: time", _times(relay, repeats))
            few, many = written[_FEW] / 1e6, written[_MANY] / 1e6
            show(f"relay, {name}: ledger", f"{few:.1f} MB, {many:.1f} MB: {many / few:.1f} times")
    for name in ("a view", "a job", "a stub"):
        show(f"heal, {name}", _times(partial(_offline, CASES[name]), repeats))
