import json

from tests.support import avro
from tests.support.metadata import VIEW, col, ds, lineage, upstreams_of
from tests.support.world import eventually

HEAL = {
    "rules": ["case", "quotes", "partitions", "column_spelling"],
    "paths": [{"expression": "s3://lake/orders/*", "dataset": ds("glue:sales.orders")}],
    "rewrites": [{"platform": "hive", "pipeline": "looker-*", "to_platform": "iceberg"}],
    "pins": {ds("mysql:shop.old"): ds("mysql:shop.new")},
    "never": ["*:snowflake,db.legacy.*"],
}
# the reference, its dataset, the rule
TABLES = [
    (ds('snowflake:"DB"."S"."T"'), ds("snowflake:db.s.t"), "quotes+case"),
    (ds("s3:b/t/dt=1"), ds("s3:b/t"), "partitions"),
    (ds("s3:lake/orders/2026/f.csv"), ds("glue:sales.orders"), "expression"),
    (ds("hive:db.t"), ds("iceberg:db.t"), "rewrite"),
    (ds("mysql:shop.old"), ds("mysql:shop.new"), "pin"),
]
COLUMN = (col("snowflake:db.s.t", "customer_id"), col("snowflake:db.s.t", "CustomerId"), "column_spelling")
FORBIDDEN = ds("snowflake:DB.LEGACY.T")


def test_the_relay_applies_rules_and_names_them_in_metrics_and_audit_records(world):
    references, datasets, _ = zip(*TABLES, strict=True)
    for urn in (*datasets, ds("snowflake:db.legacy.t")):
        world.ingest(urn, "CustomerId")
    aspect = lineage(*references, FORBIDDEN, columns=[COLUMN[0]])
    world.propose(VIEW, "upstreamLineage", aspect, systemMetadata={"pipelineName": "looker-prod"})
    service = world.start(heal=HEAL, repair={"via": "kafka"}).ready()

    (message,) = world.read(at_least=1)
    healed = json.loads(avro.unframe(message.value())["aspect"]["value"])
    assert upstreams_of(healed) == [*datasets, FORBIDDEN]
    assert healed["fineGrainedLineages"][0]["upstreams"] == [COLUMN[1]]
    audited = [json.loads(each.value()) for each in world.read("audit", len(TABLES) + 1)]
    assert [(each["before"], each["after"], each["rule"]) for each in audited] == [*TABLES, COLUMN]
    eventually(lambda: service.metric("rewrites_total") == len(audited))
    assert service.metric("rewrites_total", kind="column", rule="column_spelling") == 1
    for *_, rule in TABLES:
        assert service.metric("rewrites_total", kind="dataset", rule=rule) == 1
