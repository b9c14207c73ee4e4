"""Who wrote a reference, in terms that a rewrite can be limited to."""

import re
from functools import lru_cache
from typing import NamedTuple

from streamheal.lineage.proposal import Proposal
from streamheal.names.literals import literal_glob
from streamheal.names.platforms import BI_TOOLS
from streamheal.names.urns import DATASET_PREFIX, parse_dataset

GENERATED_RUN = re.compile(r"([\w.-]{1,100}?)-\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d.*")
"""The id that DataHub gives a run without one. It starts with the type of the source."""

_JOB = re.compile(r"urn:li:dataJob:\(urn:li:dataFlow:\(([^,]+),(.+?),([^,()]+)\),", re.DOTALL)
_OF_A_TOOL = re.compile(r"urn:li:(?:chart|dashboard):\(([^,]+),")
_FIRST_PART = re.compile(r"[^./]+[./]")


class Writer(NamedTuple):
    """A pipeline or, where records name none, the entities of one flow, tool, or platform and prefix."""

    name: str
    pipeline: str = ""
    """A glob for its pipelineName."""
    entities: tuple[str, ...] = ()
    """Globs for the entities that hold its references."""
    family: str = ""
    """A glob for those of all writers of its kind, such as every Airflow flow."""


RUNS = Writer("job runs", entities=("urn:li:dataProcessInstance:*",))
"""A run's URN does not say whose it is, so this stands for many writers at once."""


def writer_of(proposal: Proposal) -> Writer:
    entity = proposal.entity
    if pipeline := proposal.pipeline:
        return _pipeline(pipeline)
    if job := _JOB.match(entity):
        name, family = f"{job[1]} flow {job[2]} ({job[3]})", f"urn:li:dataJob:(urn:li:dataFlow:({job[1]},"
        return Writer(name, "", (f"{literal_glob(job[0])}*",), f"{literal_glob(family)}*")
    if tool := _OF_A_TOOL.match(entity):
        return _tool(tool[1])
    if dataset := parse_dataset(entity):
        first = _FIRST_PART.match(dataset.name)
        if dataset.platform in BI_TOOLS:
            return _tool(dataset.platform)
        return _datasets(dataset.platform, first[0] if first else "", dataset.env)
    if proposal.entity_type == "dataProcessInstance":
        return RUNS
    return Writer(f"{proposal.entity_type} entities", "", (f"urn:li:{proposal.entity_type}:*",))


def connector_of(proposal: Proposal) -> str:
    """The type of the source that wrote it, as far as its run or its entity tells."""
    if run := GENERATED_RUN.fullmatch(proposal.run or ""):
        return run[1]
    if tool := _JOB.match(proposal.entity) or _OF_A_TOOL.match(proposal.entity):
        return tool[1]
    dataset = parse_dataset(proposal.entity)
    return dataset.platform if dataset and dataset.platform in BI_TOOLS | {"dbt"} else ""


@lru_cache(10_000)
def _pipeline(name: str) -> Writer:
    return Writer(name, literal_glob(name))


@lru_cache(100)
def _tool(tool: str) -> Writer:
    starts = ("urn:li:chart:(", "urn:li:dashboard:(", DATASET_PREFIX)
    return Writer(tool, "", tuple(f"{start}{literal_glob(tool)},*" for start in starts))


@lru_cache(10_000)
def _datasets(platform: str, prefix: str, env: str) -> Writer:
    start, end = literal_glob(f"{DATASET_PREFIX}{platform},"), literal_glob(f",{env})")
    name = f"{platform}:{prefix}*" + ("" if env == "PROD" else f" ({env})")
    return Writer(name, "", (f"{start}{literal_glob(prefix)}*{end}",), f"{start}*{end}")
