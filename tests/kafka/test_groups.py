import subprocess
import sys

_ASK_IMPATIENTLY = """
import sys, time
from streamheal.errors import TryAgainError
from streamheal.kafka import groups
from streamheal.kafka.clients import Clients
from streamheal.settings.kafka import KafkaSettings

clients, late = Clients(KafkaSettings(bootstrap=sys.argv[1])), 0
make, kept = clients.admin_client, []
clients.admin_client = lambda: kept.append(make()) or kept[-1]  # so that the late answers still arrive
for milliseconds in range(1, 80, 2):
    groups.TIMEOUT_SECONDS = milliseconds / 1000
    try:
        groups.members(clients, [f"group-{number}" for number in range(20)])
    except TryAgainError:
        late += 1
print(late)
"""


def test_a_coordinator_that_answers_too_late_does_not_abort_the_process(real_broker):
    command = [sys.executable, "-c", _ASK_IMPATIENTLY, real_broker.bootstrap]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 0
