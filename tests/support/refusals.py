"""The rule that streamheal never makes DataHub refuse a write, which holds in every test.

GMS tells no one in the test when it refuses a record from Kafka, and streamheal may swallow an error from
its API. So the stand-in notes here each such write that is invalid, and each producer's write whose
condition fails on an aspect that streamheal wrote last. A repair that loses its own condition is none.

A test whose own write is meant to be refused takes it out of the `refused_writes` fixture. A direct call of
`DataHubModel.write` or `request` needs no note, since it raises in the test.
"""

from contextlib import contextmanager

# streamheal asks whether its token may write by sending an invalid aspect for a dataset of this platform.
_PROBE = "urn:li:dataset:(urn:li:dataPlatform:streamheal,"
_watchers = []


def is_probe(urn):
    return urn.startswith(_PROBE)


def note(proposal, reason):
    if _watchers and not is_probe(proposal.urn):
        _watchers[-1].append(f"{proposal.name} of {proposal.urn}: {reason}")


@contextmanager
def watched():
    """Gives the list of refusals, and fails on leaving if any is still in it."""
    refused = []
    _watchers.append(refused)
    try:
        yield refused
    finally:
        _watchers.pop()
    assert not refused, f"DataHub refused {len(refused)} writes:\n" + "\n".join(refused[:10])
