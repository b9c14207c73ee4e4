"""The checks that only an install without Kafka has."""

import os
from collections.abc import Iterator

from streamheal.errors import StreamhealError
from streamheal.gms.client import Gms
from streamheal.ledger.local import ledger_file, open_local_ledger
from streamheal.ops.checks.findings import CheckResult, Setup, fail, ok, warn


def ledger(setup: Setup) -> Iterator[CheckResult]:
    folder = setup.settings.state_dir.absolute()
    try:
        with open_local_ledger(folder) as local:
            local.refuse_if_handed_over()
            local.verify()
    except StreamhealError as error:
        yield fail(str(error), "Do that, or correct state_dir.")
        return
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        yield ok(f"kafka.bootstrap is not set, so commands keep the ledger in {ledger_file(folder)}")
    else:
        yield fail(
            f"cannot write in {nearest}", "Set state_dir to a folder that lasts, and that you may write."
        )


def writes(setup: Setup) -> Iterator[CheckResult]:
    if not setup.settings.repairs_by_rest:
        yield fail("repair.via is kafka, but there is no Kafka", "Set kafka.bootstrap, or remove repair.via.")
    elif Gms(setup.settings.datahub, retries=0).may_write():
        yield ok("the token may edit datasets")
    else:
        yield warn(
            "the token may not edit datasets, so only dry runs work", "Give it the Edit Entity privilege."
        )
