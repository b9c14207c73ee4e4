"""The year's story on a real broker, with the stand-in for GMS. tests/live tells it on a live DataHub."""

from types import SimpleNamespace

import pytest

from tests.support.datahub import on_kafka
from tests.support.metadata import ds
from tests.support.stubs import graph
from tests.support.world import eventually
from tests.support.year import tell_a_year


class StandInDataHub:
    """The methods of the live suite's DataHub that the story uses."""

    names = SimpleNamespace(dataset=ds, tagged=str)

    def __init__(self, model):
        self._model = model

    def write(self, urn, name, aspect, **system_metadata):
        assert self._model.write(urn, name, aspect, system_metadata=system_metadata)

    def graph(self):
        return {edge for edge in graph(self._model) if "schemaField" not in edge[0]}


class StandInInstall:
    """The methods of the live suite's install that the story uses."""

    def __init__(self, world, gms, run_command):
        self._world, self._run_command, self._server = world, run_command, {"server": gms.url}
        self._settings, self._service = {}, None

    def start(self, **settings):
        self.stop()
        self._settings = {**settings, "datahub": self._server}
        self._service = self._world.start(**self._settings).ready()

    def stop(self):
        assert self._service is None or self._service.stop() == 0
        self._service = None

    def command(self, *arguments, exit_code=0):
        result = self._run_command(*arguments, "--config", self._world.config(**self._settings))
        assert result.exit_code == exit_code, result.output
        return result

    def send(self, urn, name, aspect, **system_metadata):
        self._world.propose(urn, name, aspect, systemMetadata=system_metadata)

    def await_relay(self):
        eventually(lambda: self._world.committed() == len(self._world.read("input")))


@pytest.mark.timeout(600)
def test_a_year_with_no_hand_written_rule(world, gms, streamheal, tmp_path):
    with on_kafka(gms.model, world) as model:
        install = StandInInstall(world, gms, streamheal)
        tell_a_year(StandInDataHub(model), install, tmp_path, install.await_relay)
