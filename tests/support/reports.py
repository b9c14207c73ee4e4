"""Runs `explain` and `report` on a catalog and on lineage that a test gives."""

import json

from tests.support.metadata import CHART, item, write_catalog


def chart(*urns, entity=CHART, **system_metadata):
    return item(entity, "chartInfo", {"inputs": [{"string": urn} for urn in urns]}, **system_metadata)


def removed(urn):
    return item(urn, "status", {"removed": True})


def by_name(rows):
    """Each row's counts that are not zero."""
    return {row["name"]: {key: n for key, n in row.items() if n and key != "name"} for row in rows}


class Reports:
    """`events` follow the catalog's datasets, and `heal` holds settings."""

    def __init__(self, streamheal, folder):
        self._streamheal, self._folder = streamheal, folder

    def run(self, *arguments, catalog=(), events=(), **heal):
        datasets = write_catalog(self._folder / "catalog.json", catalog)
        later, config = self.write("events.json", events), self.write("config.yaml", {"heal": heal})
        return self._streamheal(*arguments, "--catalog", datasets, "--catalog", later, "--config", config)

    def explain(self, urn, **given):
        return json.loads(self.run("explain", urn, "--json", **given).stdout)

    def report(self, items, *arguments, **given):
        return self.run("report", self.write("lineage.json", items), *arguments, **given)

    def json(self, items, *arguments, **given):
        return json.loads(self.report(items, "--json", *arguments, **given).stdout)

    def write(self, name, content):
        path = self._folder / name
        path.write_text(json.dumps(content))
        return path
