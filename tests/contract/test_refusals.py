"""The stand-in fails any test in which streamheal makes it refuse a write."""

import pytest

from tests.live.api import GmsApi
from tests.support import avro, refusals
from tests.support.metadata import VIEW, ds, lineage

LINEAGE = "upstreamLineage"
INVALID = {"upstreams": "invalid"}
REPAIR = {"X-Streamheal": "repair"}


def test_an_invalid_record_fails_the_test_though_its_sender_is_not_told(gms):
    with pytest.raises(AssertionError, match=f"refused 1 writes:\n{LINEAGE} of"), refusals.watched():
        gms.model.consume(avro.record(VIEW, LINEAGE, INVALID))


def test_an_invalid_call_fails_the_test_though_its_caller_ignores_the_answer(gms):
    with pytest.raises(AssertionError, match="refused 1 writes"), refusals.watched():
        GmsApi(gms.url).try_write(VIEW, LINEAGE, INVALID)


def test_a_producers_condition_that_a_repair_spoiled_fails_the_test(gms):
    gms.model.write(VIEW, LINEAGE, lineage(ds("hive:A")))
    gms.model.write(VIEW, LINEAGE, lineage(ds("hive:a")), headers=REPAIR)
    with pytest.raises(AssertionError, match="Expected version 1"), refusals.watched():
        gms.model.consume(avro.record(VIEW, LINEAGE, lineage(), headers={"If-Version-Match": "1"}))


def test_a_repair_that_loses_its_own_condition_is_no_refusal(gms, refused_writes):
    gms.model.write(VIEW, LINEAGE, lineage(ds("hive:a")), headers=REPAIR)
    assert not gms.model.write(VIEW, LINEAGE, lineage(), headers=REPAIR | {"If-Version-Match": "9"})
    assert refused_writes == []
