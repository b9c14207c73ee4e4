"""Runs `plan`, and `heal` with its result, on items that a test gives."""

import json

from tests.support.metadata import ds, item, schema
from tests.support.scoring import stored_edges


def described(*names, columns=(), env="PROD"):
    aspects = {"datasetProperties": {}, **({"schemaMetadata": schema(*columns)} if columns else {})}
    return [item(ds(name, env), aspect, value) for name in names for aspect, value in aspects.items()]


def stubs(*urns):
    return [item(urn, "status", {"removed": False}) for urn in urns]


def job(name, reads=(), writes=(), *, flow="daily", cluster="PROD", **system_metadata):
    urn = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{flow},{cluster}),{name})"
    aspect = {"inputDatasets": list(reads), "outputDatasets": list(writes)}
    return item(urn, "dataJobInputOutput", aspect, **system_metadata)


class Plans:
    """`settings` are a whole settings file, as text or as data."""

    def __init__(self, streamheal, folder):
        self._streamheal, self.folder = streamheal, folder

    def run(self, command, items, *arguments, settings=None, **options):
        estate, config = self.folder / "estate.json", self.folder / "given.yaml"
        estate.write_text(json.dumps(items))
        config.write_text(settings if isinstance(settings, str) else json.dumps(settings or {}))
        files = [estate] * (command == "heal")
        return self._streamheal(
            command, *files, "--catalog", estate, "--config", config, *arguments, **options
        )

    def yaml(self, items, *arguments, **given):
        return self.run("plan", items, *arguments, **given).stdout

    def json(self, items, *arguments, **given):
        return json.loads(self.run("plan", items, "--json", *arguments, **given).stdout)

    def healed(self, items, settings=None):
        """The edges that DataHub stores after `heal`, by default with the plan for these items."""
        result = self.run("heal", items, settings=settings or self.yaml(items))
        assert result.exit_code == 0, result.stderr
        return stored_edges(json.loads(result.stdout))

    def sources(self, items, settings=None):
        """The names that those edges start from."""
        return {start for start, _, _ in self.healed(items, settings)}
