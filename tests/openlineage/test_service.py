import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import requests

from scripts.local_kafka import free_port
from streamheal.openlineage.route import PATH
from streamheal.stream.service import run_service
from tests.support.codec import CODEC
from tests.support.openlineage import event
from tests.support.world import eventually


def test_run_service_converts_the_events_that_it_accepts(world, overrides):
    port, stop = free_port(), threading.Event()
    endpoint = {"http": {"enabled": True, "token": "sesame"}}
    settings = world.settings(**overrides(http={"port": port}, openlineage=endpoint))

    def accepted():
        with suppress(requests.ConnectionError):
            url, headers = f"http://127.0.0.1:{port}{PATH}", {"Authorization": "Bearer sesame"}
            return requests.post(url, json=event(), headers=headers, timeout=30).ok

    with ThreadPoolExecutor(1) as pool:
        service = pool.submit(run_service, settings, stop)
        try:
            eventually(accepted)
            eventually(lambda: "dataJob" in {CODEC.decode(each.value()).entity_type for each in world.read()})
        finally:
            stop.set()
        service.result()
