"""What every loop of one replica shares: clients, threads, health and metrics."""

import faulthandler
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

from streamheal.kafka.clients import TIMEOUT_SECONDS, Clients
from streamheal.kafka.fencing import transactional_id
from streamheal.kafka.health import Health, StoppingError
from streamheal.kafka.loop import Loop, Step
from streamheal.kafka.sender import Sender
from streamheal.kafka.workers import Workers
from streamheal.metrics import Metrics
from streamheal.runtime.state import StateFolder
from streamheal.settings import Settings
from streamheal.wire.codec import Codec
from streamheal.wire.framings import codec_for


@dataclass
class Runtime:
    """The settings, clients, threads and metrics that each part of the service is started with."""

    settings: Settings
    clients: Clients
    codec: Codec
    health: Health
    metrics: Metrics
    workers: Workers
    state: StateFolder
    resources: ExitStack
    """Closed once every thread has stopped."""
    fencing: bool = False
    """Whether loops write in transactions. The preflight finds out."""

    def sender(self, group: str, config: Mapping[str, Any] | None = None, *, atomic: bool = False) -> Sender:
        """For the loop of a group. With `atomic`, a batch and its offsets are one transaction."""
        identity = transactional_id(group) if self.fencing else None
        return Sender(self.clients, transactional_id=identity, atomic=atomic, config=config)

    def loop(self, name: str, step: Step, topic: str, **options: Any) -> Loop:
        """Starts a loop in a thread of its own. `options` are those of `Loop`: its group, sender and tag."""
        clients, health, metrics = self.clients, self.health, self.metrics
        options["sender"] = options.get("sender") or self.sender(options["group"])
        loop = Loop(name, step, topic=topic, clients=clients, health=health, metrics=metrics, **options)
        self.workers.spawn(name, loop.run)
        return loop


@contextmanager
def open_runtime(settings: Settings, stop: threading.Event | None = None) -> Iterator[Runtime]:
    """On leaving, it stops every thread, and raises the first one's failure."""
    health = Health(settings.http.stall_seconds, stop)
    metrics = Metrics()
    metrics.ready.set_function(lambda: health.waiting_for is None)
    workers = Workers(health)
    patience = settings.kafka.drain_seconds + TIMEOUT_SECONDS
    with ExitStack() as watchdog, ExitStack() as stack:
        state = stack.enter_context(closing(StateFolder(settings.state_dir)))
        stack.push(lambda error, *_: state.distrust() if error or workers.failure else None)
        clients = stack.enter_context(closing(Clients(settings.kafka)))
        try:
            yield Runtime(settings, clients, codec_for(settings), health, metrics, workers, state, stack)
        except StoppingError:
            pass
        finally:
            # Closing a client can hang inside librdkafka. This prints where, and exits with 1.
            faulthandler.dump_traceback_later(patience + 2 * TIMEOUT_SECONDS, exit=True, file=2)
            watchdog.callback(faulthandler.cancel_dump_traceback_later)
            if not workers.stop(patience):
                stack.pop_all()  # closing a store under a thread that uses it would crash the process
    if workers.failure:
        raise workers.failure
