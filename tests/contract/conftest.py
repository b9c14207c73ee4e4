"""Each test here runs on the stand-in and, where its variables are set, on a live DataHub."""

import json
from contextlib import closing

import pytest

from tests.live.api import GmsApi, proposal_fields
from tests.live.datahub import LiveDataHub, address
from tests.live.names import OwnNames
from tests.support import avro
from tests.support.datahub import Proposal
from tests.support.gms import GmsStandIn

LIVE_VERSION = "v1.6.0.16rc6"
"""The build of GMS that the stand-in was last compared with."""


class StandInDataHub(GmsApi):
    """The stand-in behind the methods of LiveDataHub, with lists for its topics."""

    def __init__(self, server, registry):
        super().__init__(server.url, server.token)
        self.names, self.registry_url = OwnNames(), registry.url
        self._model, self._queued, self._events = server.model, server.queued, []
        self._model.batch_consumer = True  # DataHub's default
        self._model.on_event = lambda urn, record, time: self._events.append(avro.unframe(record))

    def send(self, urn, name, aspect, change_type="UPSERT", *, headers=None, **system_metadata):
        self.send_together([proposal_fields(urn, name, aspect, change_type, headers, system_metadata)])

    def send_together(self, proposals):
        self._model.poll([Proposal.of(each, "utf-8") for each in proposals])

    def await_proposals(self):
        """Consumes what the API has queued. `send` stores its own at once."""
        self._model.poll(self._queued)
        self._queued.clear()

    def events(self, urn):
        return [each for each in self._events if each["entityUrn"] == urn]

    def failed_proposals(self):
        return [
            ({"entityUrn": each.urn, "aspect": {"value": json.dumps(each.aspect)}}, reason)
            for each, reason in self._model.failed
        ]


@pytest.fixture(params=["stand-in", "live"])
def datahub(request, tmp_path):
    if request.param == "live":
        with closing(LiveDataHub(*address(), tmp_path)) as live:
            yield live
    else:
        with GmsStandIn(LIVE_VERSION, token="token") as server:
            yield StandInDataHub(server, request.getfixturevalue("registry"))


@pytest.fixture
def view(datahub):
    return datahub.names.dataset("looker:shop.view")


@pytest.fixture
def tables(datahub):
    """Three URNs, of datasets that do not exist yet."""
    return [datahub.names.dataset(f"snowflake:db.s.{name}") for name in "abc"]
