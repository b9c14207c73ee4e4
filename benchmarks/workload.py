"""Catalogs and proposals, generated in the shape of real connector output or read from DataHub files."""

import json
import random
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from streamheal.catalog.events import event_facets, facts
from streamheal.catalog.records import Fact
from streamheal.heal import Healer
from streamheal.lineage.locations import LOCATIONS, RELATED
from streamheal.lineage.references import Slot, references
from streamheal.settings import HealSettings
from streamheal.wire.catalog_files import load_catalog
from streamheal.wire.files import read_metadata
from tests.support import avro
from tests.support.metadata import col, ds, fine, schema, upstream

DAMAGE = 0.5
"""The share of upstream tables that a producer spells in lower case, with their columns."""
NEW_DATASETS = 0.1
"""The share of described datasets that the table does not have yet."""
WORDS = "ORDER CUSTOMER PRODUCT INVOICE PAYMENT REGION STORE ACCOUNT SESSION EVENT".split()  # noqa: SIM905
COLUMNS = tuple(f"{word}_{suffix}" for word in WORDS for suffix in ("ID", "AMOUNT"))

# Percent of records, whether they are about a dataset, the aspect, the change, and the bytes of filler.
_OTHERS = [
    (6.8, True, "status", "UPSERT", 0),
    (5.3, True, "subTypes", "UPSERT", 0),
    (5.1, True, "datasetProperties", "UPSERT", 390),
    (3.6, True, "container", "UPSERT", 45),
    (1.7, True, "datasetProperties", "PATCH", 390),
    (13.5, True, "browsePathsV2", "UPSERT", 240),
    (5.5, False, "subTypes", "UPSERT", 0),
    (20.0, False, "status", "UPSERT", 0),
    (26.5, False, "containerProperties", "UPSERT", 330),
]
_DAY_MS = 86_400_000
_LINEAGE, _SCHEMAS, _LINEAGE_PATCHES = 5.5, 5.8, 0.7


class Proposal(NamedTuple):
    key: bytes
    value: bytes
    expected: frozenset[Slot] | None = None
    """The references that it should leave with, if it is a whole lineage aspect."""


@dataclass
class Workload:
    catalog: Mapping[str, tuple[str, ...]]
    proposals: list[Proposal]


def table_urn(number: int) -> str:
    return ds(f"snowflake:ANALYTICS.{WORDS[number % 10]}_MART.FACT_{number:08d}")


def catalog_facts(catalog: Iterable[tuple[str, tuple[str, ...]]]) -> Iterator[Fact]:
    """Every facet of each dataset, as the changelog leaves them after an ingestion run."""
    for urn, columns in catalog:
        facets = {**event_facets("UPSERT", "subTypes", {}), "removed": False, "columns": columns}
        yield from facts(urn, facets, "changelog", 1_700_000_000_000)  # type: ignore[arg-type]


def proposal(
    number: int, urn: str, name: str, aspect: Any, change: str = "UPSERT", right: Any = None
) -> Proposal:
    metadata = {
        "lastObserved": 1_760_000_000_000 + number,
        "runId": "looker-2026_01_31-02_00_00-x7k2p9",
        "lastRunId": "no-run-id-provided",
        "pipelineName": "looker-prod",
    }
    value = avro.record(urn, name, aspect, change, systemMetadata=metadata)
    return Proposal(urn.encode(), value, None if right is None else frozenset(references(name, right)))


def lineage(
    rng: random.Random,
    number: int,
    tables: Iterator[int],
    columns: int | None = None,
    missing: Container[int] = (),
) -> Proposal:
    """1.3 tables and 4.2 columns on average. The `missing` tables are not in the catalog."""
    view = ds(f"looker:model_{number % 40}.view.report_{number:08d}")
    given: dict[str, Any] = {"upstreams": [], "fineGrainedLineages": []}
    right: dict[str, Any] = {"upstreams": [], "fineGrainedLineages": []}
    counts = [rng.randrange(2, 5) + (rng.random() < 0.23) for _ in range(1 + (rng.random() < 0.3))]
    for count in counts if columns is None else [len(COLUMNS)] * (columns // len(COLUMNS)):
        table = next(tables)
        real = table_urn(table)
        spell = str.lower if rng.random() < DAMAGE and table not in missing else str
        for aspect, case in ((given, spell), (right, str)):
            urn = real.replace(real.split(",")[1], case(real.split(",")[1]))
            aspect["upstreams"].append(upstream(urn))
            aspect["fineGrainedLineages"] += [
                fine(col(urn, case(name)), to=col(view, name.lower())) for name in COLUMNS[:count]
            ]
    return proposal(number, view, "upstreamLineage", given, right=right)


def _lineage_of(
    rng: random.Random, count: int, numbers: Sequence[int], tables: Iterator[int], unresolved: bool
) -> Workload:
    """With `unresolved`, the catalog lacks every tenth table."""
    missing = set(numbers[::10] if unresolved else ())
    return Workload(
        {table_urn(n): COLUMNS for n in numbers if n not in missing},
        [lineage(rng, n, tables, missing=missing) for n in range(count)],
    )


def repeating(count: int, *, unresolved: bool = False) -> Workload:
    """Lineage alone, each record distinct, and each reference seen about ten times."""
    rng, size = random.Random(1), count // 17
    return _lineage_of(rng, count, range(size), iter(lambda: rng.randrange(size), None), unresolved)


def never_repeating(count: int, datasets: int, *, unresolved: bool = False) -> Workload:
    """Its `catalog` holds only the tables that it names, of the first `datasets`."""
    rng = random.Random(2)
    chosen = rng.sample(range(datasets), 2 * count)
    return _lineage_of(rng, count, chosen, iter(chosen), unresolved)


def mixed(count: int) -> Workload:
    """A whole topic. Each described dataset comes up about four times, as in one run of a connector."""
    rng, size = random.Random(3), count // 19
    tables = iter(lambda: rng.randrange(count // 310), None)
    columns = json.loads(json.dumps(schema(*COLUMNS[:12])))
    for field in columns["fields"]:
        field.update(nullable=True, recursive=False)
    kinds = rng.choices(
        range(len(_OTHERS) + 3), [row[0] for row in _OTHERS] + [_LINEAGE, _SCHEMAS, _LINEAGE_PATCHES], k=count
    )
    proposals = []
    for number, kind in enumerate(kinds):
        dataset = table_urn(number // 19)
        if kind == len(_OTHERS):
            proposals.append(lineage(rng, number, tables))
        elif kind == len(_OTHERS) + 1:
            proposals.append(proposal(number, dataset, "schemaMetadata", columns))
        elif kind == len(_OTHERS) + 2:
            adds = [
                {"op": "add", "path": f"/upstreams/{table_urn(n)}", "value": upstream(table_urn(n))}
                for n in range(7)
            ]
            proposals.append(proposal(number, ds(f"dbt:model_{number}"), "upstreamLineage", adds, "PATCH"))
        else:
            _, is_dataset, name, change, filler = _OTHERS[kind]
            aspect = (
                {"typeNames": ["Table"]} if name == "subTypes" else {"text": rng.randbytes(filler // 2).hex()}
            )
            proposals.append(
                proposal(
                    number,
                    dataset if is_dataset else f"urn:li:container:{number // 5:032x}",
                    name,
                    aspect,
                    change,
                )
            )
    known = [n for n in range(size + 1) if n < count // 310 or rng.random() >= NEW_DATASETS]
    return Workload({table_urn(n): COLUMNS[:12] for n in known}, proposals)


def on_night(proposals: Sequence[Proposal], night: int) -> Iterator[Proposal]:
    """The same proposals with the runId, lastObserved and audit stamps of another night."""
    for each in proposals:
        record = avro.unframe(each.value)
        metadata, aspect = record["systemMetadata"], record["aspect"]["value"]
        metadata["lastObserved"] += night * _DAY_MS
        metadata["runId"] += f"-{night}"
        aspect = aspect.replace(b'"time": 0', b'"time": %d' % metadata["lastObserved"])
        what = record["entityUrn"], record["aspectName"], aspect, record["changeType"]
        yield each._replace(value=avro.record(*what, systemMetadata=metadata))


def large_plan(rewrites: int = 500) -> dict[str, Any]:
    """Healing settings as `plan` writes them. Half of the rewrites apply to the workloads' writer."""
    return {
        "stubs": "merge",
        "rewrites": [
            {
                "name": f"instance-{n}",
                "pipeline": "looker-prod" if n % 2 else f"pipeline-{n}",
                "platform": "snowflake",
                "match": rf"^warehouse_{n}\.",
                "replace": f"instance_{n}.warehouse_{n}.",
            }
            for n in range(rewrites)
        ],
    }


def from_folder(folder: Path) -> Workload:
    """Every proposal of the DataHub files below `folder`, with the case of half the lineage damaged."""
    paths, rng = sorted(folder.rglob("*.json")), random.Random(4)
    table = load_catalog(paths)
    healer, proposals = Healer(table, HealSettings(same_platform=True)), []
    for found in (each for path in paths for item in read_metadata(path) for each in item.proposals):
        name, aspect, right = found.aspect_name, found.aspect, None
        if name is None or aspect is None or not found.entity:
            continue
        if name in LOCATIONS and name not in RELATED and found.change_type != "PATCH":
            if rng.random() < DAMAGE:
                swap = lambda match: match[1] + match[2].swapcase()  # noqa: E731
                aspect = json.loads(
                    re.sub(r"(dataPlatform:[\w-]+,)([\w./ -]+)(?=,)", swap, json.dumps(aspect))
                )
            right = healer.heal(found.entity, name, aspect).aspect
        proposals.append(proposal(len(proposals), found.entity, name, aspect, found.change_type, right))
    return Workload({dataset.urn: dataset.columns for dataset in table.datasets() if dataset.live}, proposals)


def is_right(given: Proposal, output: bytes) -> bool:
    """Lineage has the references that it should, and any other record is the same bytes."""
    if given.expected is None:
        return output == given.value
    record = avro.unframe(output)
    return given.expected == references(record["aspectName"], json.loads(record["aspect"]["value"])).keys()
