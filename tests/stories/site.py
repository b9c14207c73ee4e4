"""DataHub and streamheal in one process, with lists for topics and a clock by hand."""

import json
from collections import Counter, deque
from functools import cache
from urllib.parse import parse_qsl, unquote, urlsplit

from confluent_kafka import murmur2

from tests.stories.driver import Streamheal
from tests.stories.estate import LINEAGE
from tests.stories.oracle import BrokenPromiseError
from tests.support import avro
from tests.support.aspect_schema import InvalidError
from tests.support.datahub import DataHubModel, Proposal
from tests.support.gms import GmsStandIn
from tests.support.server import Call

PARTITIONS = 2
_PAUSES = (40, 400, 4000)
"""The seconds that pass on the way to a rest. They outlast each of streamheal's waits."""


@cache
def _api():
    """Only its routes are used, so its server is stopped at once."""
    with GmsStandIn() as api:
        return api


class Site:
    """Nothing moves until `step` or `rest` is called.

    Its methods from `start` to `undo_all` are those that the tests of single cases use.
    """

    def __init__(self):
        self.now = 1_800_000_000.0
        self.gms = DataHubModel()
        self.gms.now = lambda: int(self.clock() * 1000)
        self.gms.on_event = lambda urn, event, time: self.changelog[self.partition(urn)].append((event, time))
        self.input = [[] for _ in range(PARTITIONS)]
        """Each partition's records, with the producer's `Proposal` of each."""
        self.changelog = [[] for _ in range(PARTITIONS)]
        self.output = deque()
        """What DataHub has yet to consume: each record, and the producer's `Proposal` that it came from."""
        self.own_writes = 0
        """How many writes streamheal has sent to GMS."""
        self.before_own_write = lambda: None
        """Is called when streamheal has decided on some writes, and has yet to send them."""
        self.on_landing = lambda proposals: proposals
        """Is told of producers' writes that are about to land, and gives those that should."""
        self._runs = Counter()
        self.streamheal = Streamheal(self)

    def __enter__(self):
        """Until the site is left, streamheal has the site's clock and reaches its GMS."""
        self._attached = self.streamheal.attached()
        self._attached.__enter__()
        return self

    def __exit__(self, *error):
        self._attached.__exit__(*error)

    def start(self, settings, replicas=1):
        """Stops any replica that runs, and starts these."""
        self.streamheal.start(settings, replicas)

    def write(self, urn, name, aspect, *, writer, via="kafka", same_run=False):
        """A producer's write. A list is a patch."""
        self.send(self.proposal(urn, name, aspect, writer, same_run), via)

    def hard_delete(self, urn):
        self.gms.delete(urn)

    def edit_in_ui(self, urn, *, add=(), remove=()):
        """As GMS's `updateLineage`, which reads the aspect, changes its upstreams and writes it whole."""
        aspect = self.gms.aspect(urn, LINEAGE) or {"upstreams": []}
        stamp = {"time": self.gms.now(), "actor": "urn:li:corpuser:person"}
        entry = {"auditStamp": stamp, "created": stamp, "type": "TRANSFORMED", "properties": {"source": "UI"}}
        upstreams = [each for each in aspect["upstreams"] if each["dataset"] not in remove]
        upstreams += [entry | {"dataset": each} for each in add]
        metadata = {"lastObserved": self.gms.now(), "properties": {"eventSource": "GRAPHQL"}}
        self.gms.write(urn, LINEAGE, aspect | {"upstreams": upstreams}, system_metadata=metadata)

    def aspect(self, urn, name):
        return self.gms.aspect(urn, name)

    def exists(self, urn):
        return urn in self.gms.entities

    def rest(self):
        """Runs every part until none has anything left to do, however long it waits."""
        self._run_everything()
        for _ in range(10):
            writes = self.own_writes
            for seconds in _PAUSES:
                self.pass_time(seconds)
            if writes == self.own_writes:
                break
        else:
            raise BrokenPromiseError("the writes stop", "streamheal writes whenever time passes")
        if self.gms.invalid:
            raise BrokenPromiseError("no write is refused", self.gms.invalid[0])

    def scan(self):
        self.streamheal.scan()

    def undo_all(self):
        self.streamheal.undo_all()

    def pass_time(self, seconds):
        self.now += seconds
        self._run_everything()
        self.streamheal.retire()
        self._run_everything()

    def step(self, part, replica=0, count=100, crash=None):
        streamheal = self.streamheal
        {
            "relay": lambda: streamheal.relay(replica, count, crash),
            "consume": lambda: self._consume(count),
            "materialize": lambda: streamheal.materialize(count),
            "follow": lambda: streamheal.follow(replica),
            "repair": lambda: streamheal.repair(replica, count, crash),
            "retire": lambda: streamheal.retire(crash),
            "scan": streamheal.scan,
            "restart": lambda: streamheal.restart(replica),
            "everything": self._run_everything,
        }[part]()

    def proposal(self, urn, name, aspect, writer, same_run=False):
        self._runs[writer] += not same_run
        run = f"{writer}-{self._runs[writer]}"
        metadata = {"pipelineName": writer, "runId": run, "lastObserved": self.gms.now()}
        return Proposal(urn, name, aspect, "PATCH" if isinstance(aspect, list) else "UPSERT", metadata)

    def send(self, proposal, via):
        if via == "kafka":
            head = proposal.urn, proposal.name, proposal.aspect, proposal.change_type
            record = avro.record(*head, systemMetadata=proposal.system_metadata)
            self.input[self.partition(proposal.urn)].append((record, proposal))
            return
        try:
            self.gms.request([proposal])
        except InvalidError as error:
            raise BrokenPromiseError("no write is refused", str(error)) from None

    def clock(self):
        """Each look at the clock takes two milliseconds."""
        self.now += 0.002
        return self.now

    def partition(self, urn):
        return murmur2(urn.encode(), PARTITIONS)

    def call_gms(self, method, path, body):
        """Answers one of streamheal's HTTP requests with a status and JSON."""
        url, api = urlsplit(path), _api()
        self.own_writes += "action=" in url.query or method == "DELETE"
        api.model = self.gms
        body = json.loads(json.dumps(body))
        return api.answer(Call(method, unquote(url.path), dict(parse_qsl(url.query)), {}, body))[:2]

    def _consume(self, count):
        """One poll of DataHub's consumer. Without the batch consumer, each record lands by itself."""
        polled = [self.output.popleft() for _ in range(min(count, len(self.output)))]
        for batch in [polled] if self.gms.batch_consumer else [[each] for each in polled]:
            landing = self.on_landing([original for _, original in batch if original])
            records = [record for record, original in batch if original is None or original in landing]
            self.gms.consume(*records)
        return bool(polled)

    def _run_everything(self):
        streamheal = self.streamheal
        for _ in range(100):
            replicas = range(len(streamheal.replicas))
            busy = [streamheal.relay(replica, 1000) for replica in replicas]
            busy += [self._consume(1000), streamheal.materialize(1000)]
            busy += [streamheal.follow(replica) for replica in replicas]
            busy += [streamheal.repair(replica, 1000) for replica in replicas]
            if not any(busy):
                return
        raise BrokenPromiseError("the writes stop", "streamheal is still busy after 100 rounds")
