"""From bytes to bytes, with no broker: the fast paths against the plain one."""

import json
import random
from types import SimpleNamespace

import pytest

from streamheal.heal import Healer
from streamheal.ledger.journal import Journal
from streamheal.ledger.ledger import Ledger
from streamheal.metrics import Metrics
from streamheal.relay.proposals import ProposalHealer
from streamheal.settings import Settings
from streamheal.wire import layout
from streamheal.wire.framings import codec_for
from tests.support import avro
from tests.support.metadata import CHART, VIEW, col, ds, happen, lineage, schema, table_of
from tests.support.related import foreign_key

REAL, NEW = ds("snowflake:DB.T"), ds("snowflake:DB.NEW")
RUN = {"systemMetadata": {"runId": "r", "lastObserved": 1_760_000_000_000}}


@pytest.fixture
def heal(registry):
    def heal(values, unreadable="forward", **more):
        """The work for each record. Nothing is skimmed where unreadable records are set aside."""
        settings = Settings(
            kafka={"schema_registry_url": registry.url},
            topics={"dead_letter": "dead"},
            relay={"unreadable": unreadable},
            heal=more,
        )
        table = table_of([REAL], clock=lambda: 2e9)
        happen(table, REAL, "schemaMetadata", schema("A"))
        happen(table, REAL, "container")
        healer = Healer(table, settings.heal)
        journal = Journal(Ledger(), healer, repair=False, shadow=False, clock=table.clock)
        proposals = ProposalHealer(settings, healer, journal, None, codec_for(settings), Metrics())
        return [proposals.heal([message(value)]) for value in values]

    return heal


def message(value):
    return SimpleNamespace(value=lambda: value, topic=lambda: "t", partition=lambda: 0, offset=lambda: 0)


def test_with_related_a_foreign_key_is_healed_and_audited_and_other_schemas_are_not_even_parsed(
    heal, monkeypatch
):
    def keyed(table, column):
        return {**schema("A"), "foreignKeys": [{**foreign_key(table, column), "sourceFields": []}]}

    parsed = []
    monkeypatch.setattr(layout, "parse_aspect", lambda text: parsed.append(text) or json.loads(text))
    aspects = [schema("A"), {**schema("A"), "foreignKeys": []}, keyed(ds("snowflake:db.t"), "a")]
    values = [avro.record(CHART, "status", {})] + [
        avro.record(REAL, "schemaMetadata", each) for each in aspects
    ]
    *others, batch = heal(values, related=True)
    assert json.loads(avro.unframe(batch.healed[0])["aspect"]["value"]) == keyed(REAL, "A")
    assert [json.loads(each.value)["field"] for each in batch.audit[0]] == [
        "foreignKeys.foreignDataset",
        "foreignKeys.foreignFields",
    ]
    assert len(parsed) == 1
    assert not any(each.healed or each.ledger for each in others)


def test_skimming_changes_nothing_that_is_sent(heal):
    aspects = [
        ("schemaMetadata", schema("A")),
        ("schemaMetadata", schema("a")),
        ("subTypes", {"typeNames": ["Sharded Table"]}),
        ("subTypes", {"typeNames": ["Table"]}),
        ("datasetProperties", {"name": "é"}),
        ("status", {"removed": False}),
        ("upstreamLineage", lineage(NEW.replace("NEW", "new"), columns=[col("snowflake:db.t", "a")])),
    ]
    choose = random.Random(1).choice
    values = [
        avro.record(
            choose([REAL, REAL, NEW, VIEW, CHART]),
            *choose(aspects),
            choose(["UPSERT", "UPSERT", "CREATE", "PATCH", "DELETE"]),
            **choose([{}, RUN]),
        )
        for _ in range(600)
    ]
    skimmed, plain = (
        [(work.healed, work.facts, work.ledger, work.outcomes) for work in heal(values, unreadable)]
        for unreadable in ("forward", "dead_letter")
    )
    assert skimmed == plain
    assert all(map(any, zip(*plain, strict=True)))


def test_a_cut_or_broken_record_teaches_nothing(heal):
    whole = avro.record(NEW, "datasetProperties", {}, **RUN)
    damaged = [whole[:length] for length in range(len(whole))] + [avro.record(NEW, "container", b"{")]
    *before, last = heal([*damaged, whole])
    assert not any(work.facts for work in before)
    assert last.facts


def test_where_unreadable_records_are_set_aside_no_cut_is_missed(heal):
    wholes = [avro.record(REAL, name, {}, **RUN) for name in ("status", "container")]
    cuts = [whole[:length] for whole in wholes for length in range(len(whole))]
    assert all(work.unreadable for work in heal(cuts, "dead_letter"))
