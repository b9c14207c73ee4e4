"""The service end to end on a real broker, beside the bare copy loop and the Faust application."""

import statistics
import sys
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from confluent_kafka import OFFSET_END, Consumer, Message, Producer, TopicPartition

from benchmarks import workload
from benchmarks.cluster import PARTITIONS, SETTINGS, anonymous_megabytes, cluster, counting, fill_catalog
from benchmarks.timing import check, medians, show
from benchmarks.workload import Proposal, Workload, is_right
from tests.support.world import Service, World, eventually, merged

PLAIN, COPY = "copy loop, plain", "copy loop, tuned"
RELAY, PLANNED, FAUST = "streamheal", "streamheal with a large plan", "streamheal on Faust"
UNCACHED = "streamheal without its cache"
_MORE_SETTINGS = {
    PLANNED: {"heal": workload.large_plan(), "repair": {"via": "kafka"}},
    UNCACHED: {"relay": {"cache_megabytes": 0}},
}
_COMMANDS = {
    PLAIN: [sys.executable, "-m", "benchmarks.copy_loop", "plain"],
    COPY: [sys.executable, "-m", "benchmarks.copy_loop", "tuned"],
    RELAY: [sys.executable, "-m", "streamheal", "run"],
    UNCACHED: [sys.executable, "-m", "streamheal", "run"],
    PLANNED: [sys.executable, "-m", "streamheal", "run"],
    FAUST: [sys.executable, "-m", "streamheal", "faust"],
}
_RECORDS = 400_000
_FAUST_RECORDS = 30_000


def start_side(
    world: World, side: str, given: Workload, source: str, output: dict[str, str] | None = None
) -> Service:
    """With topics, a group and a state folder of its own, so that no run learns from the one before."""
    name = uuid.uuid4().hex[:8]
    world.topics.update(
        {role: f"{name}-{role}" for role in ("output", "catalog", "ledger", "audit")}, input=source
    )
    world.create("output", PARTITIONS, {"max.message.bytes": "5242880", **(output or {})})
    if side not in (PLAIN, COPY):
        fill_catalog(world, given.catalog.items())
    settings = merged(SETTINGS, _MORE_SETTINGS.get(side, {}))
    return world.start(_COMMANDS[side], **settings, kafka={"group": name}, state_dir=str(world.folder / name))


def check_output(side: str, proposals: Sequence[Proposal], messages: Sequence[Message]) -> None:
    by_key: dict[bytes, list[bytes]] = {}
    for message in reversed(messages):
        by_key.setdefault(message.key(), []).append(message.value())
    check(len(messages) == len(proposals), f"{side} repeated records")
    for each in proposals:
        output = by_key[each.key].pop()
        check(output == each.value if side in (PLAIN, COPY) else is_right(each, output), side)


def _rate(world: World, side: str, given: Workload, source: str, proposals: Sequence[Proposal]) -> float:
    """From the first record sent to the last, by their timestamps, which leaves start-up out."""
    service = start_side(world, side, given, source)
    with counting(world, "output") as written:
        while written() < len(proposals):
            check(service.process.poll() is None, f"{side} stopped:\n{service.log}")
            time.sleep(0.5)
    messages = world.read(at_least=len(proposals))
    service.kill()
    check_output(side, proposals, messages)
    times = [message.timestamp()[1] for message in messages]
    world.delete("output")
    return len(messages) * 1000 / (max(times) - min(times))


def throughput(repeats: int, folder: Path | None) -> None:
    """A mixed stream, end to end"""
    given = workload.from_folder(folder) if folder else workload.mixed(_RECORDS)
    proposals = list(islice(cycle(given.proposals), _RECORDS))
    with cluster() as world:
        sides = {}
        for role, names, share in (
            ("all", (PLAIN, COPY, RELAY, *([] if folder else [PLANNED])), proposals),
            ("few", (FAUST,), proposals[:_FAUST_RECORDS]),
        ):
            source = world.topics["input"] = f"{world.group}-{role}"
            world.create("input", PARTITIONS)
            world.send_all((each.key, each.value) for each in share)
            sides.update({side: partial(_rate, world, side, given, source, share) for side in names})
        for side in (COPY, RELAY):  # the broker is slow until its JVM has compiled each path
            sides[side]()
        rates = medians(sides, repeats)
    for side, rate in rates.items():
        show(side, f"{rate:,.0f} records/s")
    for side in (PLAIN, COPY):
        show(f"streamheal / {side}", f"{rates[RELAY] / rates[side]:.0%}")
    if PLANNED in rates:
        show("with a large plan / without", f"{rates[PLANNED] / rates[RELAY]:.0%}")


def _delays(world: World, side: str, given: Workload, seconds: int = 12) -> list[float]:
    """Sends a record each millisecond, and reads the output in between. The first two seconds warm up."""
    source = world.topics["input"] = uuid.uuid4().hex
    world.create("input", PARTITIONS)
    service = start_side(world, side, given, source)
    producer = Producer({**world.client, "linger.ms": 0})
    waiting: dict[bytes, list[tuple[float, Proposal]]] = {}
    results = []
    as_datahub = {"group.id": "reader", "fetch.wait.max.ms": 100, "isolation.level": "read_uncommitted"}
    with closing(Consumer({**world.client, **as_datahub})) as reader:
        reader.assign([TopicPartition(world.topics["output"], n, OFFSET_END) for n in range(PARTITIONS)])
        time.sleep(5) if side == COPY else service.ready()
        proposals, sent, started = given.proposals[: seconds * 1000], 0, time.perf_counter()
        while len(results) < len(proposals):
            while sent < min(len(proposals), (time.perf_counter() - started) * 1000):
                waiting.setdefault(proposals[sent].key, []).append((started + sent / 1000, proposals[sent]))
                producer.produce(source, proposals[sent].value, proposals[sent].key)
                sent += 1
            producer.poll(0)
            if (message := reader.poll(0.001)) is not None:
                due, proposal = waiting[message.key()].pop(0)
                results.append((time.perf_counter() - due, proposal, message.value()))
            check(time.perf_counter() - started < seconds + 60, f"{side} lost records")
    service.kill()
    check(all(out == each.value if side == COPY else is_right(each, out) for _, each, out in results), side)
    return [delay * 1000 for delay, _, _ in results[2000:]]


def latency(repeats: int, folder: Path | None) -> None:
    """From the producer to a reader of the output, at 1,000 records/s"""
    given = workload.mixed(12_000)
    with cluster() as world:
        runs = [
            {side: statistics.quantiles(_delays(world, side, given), n=100) for side in (COPY, RELAY)}
            for _ in range(repeats)
        ]
    for side in (COPY, RELAY):
        p50, p99 = (statistics.median(run[side][percent - 1] for run in runs) for percent in (50, 99))
        show(side, f"p50 {p50:.1f} ms, p99 {p99:.1f} ms")


def _renamed(text: bytes, turn: int) -> bytes:
    """New entities and new references in every turn, or a leak by name would not show."""
    return text.replace(b"T_000", b"T_%03d" % turn).replace(b"t_000", b"t_%03d" % turn)


def memory(repeats: int, folder: Path | None, records: int = 10_000_000) -> None:
    """Memory over 10,000,000 records"""
    given = workload.mixed(100_000)
    short_lived = {"retention.bytes": str(1 << 29), "segment.bytes": str(1 << 27)}
    samples, outcomes = {}, Counter[str]()
    with cluster() as world:
        world.topics["input"] = "short-lived"
        service = start_side(
            world, RELAY, given, world.create("input", PARTITIONS, short_lived), short_lived
        ).ready()
        for turn in range(records // len(given.proposals)):
            world.send_all((_renamed(each.key, turn), _renamed(each.value, turn)) for each in given.proposals)
            sent = (turn + 1) * len(given.proposals)
            eventually(lambda sent=sent: service.metric("records_total") >= sent, 300)
            samples[sent] = anonymous_megabytes(service.process.pid)
        check(service.metric("records_total") == records, "records were repeated")
        outcomes.update(
            {each: service.metric("records_total", outcome=each) for each in ("healed", "unreadable")}
        )
    check(outcomes["healed"] > records / 100 and not outcomes["unreadable"], f"outcomes: {outcomes}")
    tenth = records // 10
    for start in (0, 1, 4, 9):
        peak = max(size for sent, size in samples.items() if start * tenth < sent <= (start + 1) * tenth)
        show(f"highest sample in million {start + 1}", f"{peak:.0f} MB")
