"""Turns the name in an event into the names that DataHub's connector may have given the dataset.

A shape takes the name and the database to assume. It returns names in the order in which they are tried,
and the last one is what a dataset is called if none of them is in the catalog.
"""

import re
from collections.abc import Callable

from streamheal.names.quoting import bare, quoted_parts
from streamheal.names.rules import partitions, shards

Shape = Callable[[str, str | None], list[str]]

_RESOURCE = re.compile(r"/?(projects/[^/]+/instances/[^/]+(?:/[^/]+/[^/]+)+)")
_TOPIC = re.compile(r"topic:(?:(.*):)?([^:]+)|(?:projects/([^/]+)/)?topics/([^/]+)")


def parts(name: str) -> list[str]:
    """The parts of a qualified name, without their quotes."""
    return [bare(part) for part in quoted_parts(name)] or name.split(".")


def verbatim(name: str, database: str | None) -> list[str]:
    return [name]


def two_parts(name: str, database: str | None) -> list[str]:
    return [_filled(name, database, 2)]


def three_parts(name: str, database: str | None) -> list[str]:
    return [_filled(name, database, 3)]


def without_catalog(name: str, database: str | None) -> list[str]:
    """`db.table`, from that, `catalog.db.table` or `table/db/table`."""
    return two_parts(".".join(parts(_dotted(name))[-2:]), database)


def nested(name: str, database: str | None) -> list[str]:
    """An Iceberg namespace may have any number of levels."""
    return two_parts(_dotted(name), database)


def snowflake(name: str, database: str | None) -> list[str]:
    whole = _filled(name, database, 3)
    return [whole, whole.lower()]


def oracle(name: str, database: str | None) -> list[str]:
    """The connector leaves the database out unless it is told otherwise."""
    given = parts(name)
    short = ".".join(given[-2:])
    return [".".join(given), *three_parts(short, database), short]


def bigquery(name: str, database: str | None) -> list[str]:
    """The connector makes one dataset of all shards, partitions and snapshots."""
    path, dot, table = ".".join(parts(name)).rpartition(".")
    if path.count(".") == 0 or path.rfind(":") > path.rfind("."):  # the legacy project:dataset.table
        path = ".".join(path.rsplit(":", 1))
    if database and path and "." not in path:
        path = f"{database}.{path}"
    whole = next(partitions("bigquery", path + dot + table)) or name
    return [whole, next(shards("bigquery", whole), "") or whole]


def bigquery_project(name: str) -> str:
    return ".".join(bigquery(name, None)[0].split(".")[:-2])


def pubsub(name: str, database: str | None) -> list[str]:
    """Nothing for a subscription."""
    topic = _TOPIC.fullmatch(name)
    if not topic:
        return []
    return [".".join(filter(None, (pubsub_project(name) or database, topic[2] or topic[4])))]


def pubsub_project(name: str) -> str:
    topic = _TOPIC.fullmatch(name)
    return (topic[1] or topic[3] or "") if topic else ""


def local_path(name: str, database: str | None) -> list[str]:
    """DataHub's file connector drops the leading slash, and its OpenLineage converter keeps it."""
    return [name, "/" + name, name]


def in_instance(project: str, path: tuple[str, ...], name: str) -> str:
    """`project.instance.table`, for Bigtable and Spanner. The name may be Google's whole resource name."""
    if resource := _RESOURCE.fullmatch(name):
        return ".".join(resource[1].split("/")[1::2])
    return ".".join(filter(None, (project, *path, *name.split("/"))))


def cosmos(host: str, path: tuple[str, ...], name: str) -> str:
    """`db.collection`, from `dbs/db` and `colls/collection`."""
    return ".".join([*path[1:2], name.removeprefix("colls/")]) if path[:1] == ("dbs",) else name


def below_path(host: str, path: tuple[str, ...], name: str) -> str:
    """A key or a table, after the enterprise, repository, site or database that holds it."""
    return "/".join([*path, name.lstrip("/")]) if path else name


def _filled(name: str, database: str | None, count: int) -> str:
    given = parts(name)
    return ".".join([database, *given] if database and len(given) == count - 1 else given)


def _dotted(name: str) -> str:
    return name.removeprefix("table/").replace("/", ".") if name.startswith("table/") else name
