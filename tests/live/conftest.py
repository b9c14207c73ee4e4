from contextlib import closing

import pytest

from tests.live.datahub import LiveDataHub, address
from tests.live.install import Install


@pytest.fixture
def datahub(tmp_path):
    """The live DataHub. The test fails if it refused a producer's write, and its entities are deleted."""
    with closing(LiveDataHub(*address(), tmp_path)) as live:
        yield live
        assert live.refused_writes() == []


@pytest.fixture
def names(datahub):
    return datahub.names


@pytest.fixture
def install(datahub, streamheal, monkeypatch):
    monkeypatch.setenv("STREAMHEAL_DATAHUB__TOKEN", datahub.token)
    with closing(Install(datahub, streamheal)) as made:
        yield made
        assert made.faults == []
