"""A year in the life of an estate, looked after with streamheal's commands and no hand-written rule.

`datahub` and `install` are the live suite's, or have the same methods over the stand-in.
"""

import itertools
import json
import time
from contextlib import suppress

import yaml

from tests.support.metadata import col, fine, schema, upstream
from tests.support.world import eventually

TABLES = "abcd"
COLUMNS = "id", "amount", "region"
SERVICE = {"repair": {"enabled": True}}


class Year:
    """`meant` and `written` have each entity's edges, as its producer means them and as it spells them."""

    def __init__(self, datahub, install, folder, settle):
        self.settle = settle
        self.datahub, self.install, self.new_file = datahub, install, folder / "planned.yaml"
        self.meant, self.written, self.deleted = {}, {}, set()
        self.planned, self.health, self.runs = {}, None, itertools.count()

    def tables(self, pattern, env="PROD"):
        return [self.datahub.names.dataset(pattern.format(table), env) for table in TABLES]

    def ingest(self, tables):
        """As a warehouse's connector does. The last table is a view of the first."""
        for urn in tables:
            self.datahub.write(urn, "datasetProperties", {}, pipelineName="warehouse")
            self.datahub.write(urn, "schemaMetadata", schema(*COLUMNS), pipelineName="warehouse")
        self.datahub.write(tables[-1], "upstreamLineage", {"upstreams": [upstream(tables[0])]})
        self.meant[tables[-1]] = self.written[tables[-1]] = {(tables[0], tables[-1])}

    def job(self, pipeline, name, inputs, meant=None, outputs=()):
        urn = self.datahub.names.tagged(f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{pipeline},PROD),{name})")
        aspect = {"inputDatasets": inputs, "outputDatasets": list(outputs)}
        self._send(urn, "dataJobInputOutput", aspect, pipeline, inputs, meant or inputs)
        for edges in (self.meant, self.written):
            edges[urn] |= {(urn, each) for each in outputs}

    def views(self, pipeline, inputs, meant):
        for name, each, real in zip(TABLES, inputs, meant, strict=True):
            urn = self.datahub.names.dataset(f"looker:{pipeline}.view_{name}")
            self.datahub.write(urn, "datasetProperties", {}, pipelineName=pipeline)
            self.datahub.write(each, "status", {"removed": False}, pipelineName=pipeline)
            columns = [fine(col(each, column), to=col(urn, column)) for column in COLUMNS]
            aspect = {"upstreams": [upstream(each)], "fineGrainedLineages": columns}
            self._send(urn, "upstreamLineage", aspect, pipeline, [each], [real])

    def _send(self, urn, name, aspect, pipeline, inputs, meant):
        run = {"runId": f"{pipeline}-{next(self.runs)}", "lastObserved": int(time.time() * 1000)}
        self.install.send(urn, name, aspect, pipelineName=pipeline, **run)
        self.meant[urn], self.written[urn] = ({(each, urn) for each in ends} for ends in (meant, inputs))

    def move(self, old, new):
        """The connector ingests the new names, and soft-deletes the old ones. No other producer is told."""
        self.ingest(new)
        for urn in old:
            self.datahub.write(urn, "status", {"removed": True})
        self.deleted.update(old)
        moved = dict(zip(old, new, strict=True))
        for urn, edges in self.meant.items():
            self.meant[urn] = {(moved.get(start, start), moved.get(end, end)) for start, end in edges}

    def graph(self):
        """The lineage that a deleted table holds is not shown, so it is left out."""
        return {(start, end) for start, end in self.datahub.graph() if end not in self.deleted}

    def assert_graph(self, edges_by_holder):
        expected = {
            edge for edges in edges_by_holder.values() for edge in edges if edge[1] not in self.deleted
        }
        with suppress(AssertionError):
            eventually(lambda: self.graph() == expected or time.sleep(0.3))
        graph = self.graph()
        assert graph == expected, {"missing": expected - graph, "extra": graph - expected}

    def is_right(self):
        self.settle()
        self.assert_graph(self.meant)
        self.health = self._health_when(lambda health: not health["broken_by_writer"])

    def is_noticed_and_mended(self):
        """No edge is wrong, an alert's condition holds, and `plan --diff` has the change that mends it.

        Gives how many rules that has added.
        """
        self.settle()
        before = self.health
        self._health_when(lambda health: is_alerting(before, health))
        known = {edge for edges in (*self.meant.values(), *self.written.values()) for edge in edges}
        assert {edge for edge in self.graph() - known if edge[0] not in self.deleted} == set()
        rules = self.rules()
        self.apply()
        self.is_right()
        return len(self.rules() - rules)

    def rules(self):
        return {rule["name"] for rule in self.planned.get("heal", {}).get("rewrites", ())}

    def _health_when(self, is_true):
        """The numbers of `report`, which the gauges repeat. DataHub's search lags behind its writes."""

        def health():
            today = json.loads(self.install.command("report", "--json").stdout)["today"]
            return today if is_true(today) else time.sleep(1)

        return eventually(health)

    def change(self):
        return json.loads(self.install.command("plan", "--diff", "--json").stdout)

    def apply(self, *answers):
        """Rolls out the file that a scheduled `plan --diff` would put in a pull request."""
        self.install.command("plan", "--diff", "--exit-code", exit_code=3)
        self.install.command("plan", "--diff", "-o", self.new_file, *answers)
        new = yaml.safe_load(self.new_file.read_text())
        self.planned = {name: new[name] for name in ("heal", "plan") if name in new}
        self.install.start(**SERVICE, **self.planned)


def is_alerting(before, now):
    """The conditions of the chart's three alerts on the graph."""

    def whole_share(health):
        edges = health["table_edges"]
        return edges["whole"] / max(1, sum(edges.values()))

    healed_fell_by = before["healed_table_edges"] - now["healed_table_edges"]
    return (
        whole_share(now) < whole_share(before) - 0.05
        or healed_fell_by >= max(10, 0.05 * before["healed_table_edges"])
        or any(
            n >= before["broken_by_writer"].get(writer, 0) + 3
            for writer, n in now["broken_by_writer"].items()
        )
    )


def tell_a_year(datahub, install, folder, settle):
    """`settle` waits until DataHub has stored and indexed all that was written."""
    year = Year(datahub, install, folder, settle)
    sales, hr = year.tables("mssql:eu.erp.sales.fact_{}"), year.tables("mssql:eu.erp.hr.staff_{}")
    dev = year.tables("mssql:eu.erp.sales.fact_{}", "DEV")
    shop = year.tables("postgres:shop.web.cart_{}")
    year.ingest(sales)
    year.ingest(shop)
    install.start(**SERVICE)
    year.job("export", "carts", shop)
    year.is_right()

    # Two new recipes are broken: one lacks the platform instance, and one says DEV.
    year.job("etl", "sales", year.tables("mssql:erp.sales.fact_{}"), meant=sales)
    year.views("bi", dev, meant=sales)
    year.is_noticed_and_mended()

    # The first of them reads a new schema.
    year.ingest(hr)
    year.job("etl", "hr", year.tables("mssql:erp.hr.staff_{}"), meant=hr)
    year.is_right()

    # A DEV copy is ingested, and a sandbox rightly uses it. The next plan asks whether the rule still holds.
    year.ingest(dev)
    year.is_right()
    year.job("sandbox", "play", dev[:2], outputs=dev[2:3])
    year.is_right()
    (question,) = year.change()["turned"]
    year.apply("--accept", question["id"])
    year.is_right()

    # A warehouse gains a platform instance, and later moves to another platform.
    with_instance = year.tables("postgres:corp.shop.web.cart_{}")
    year.move(shop, with_instance)
    assert year.is_noticed_and_mended() == 1
    year.move(with_instance, year.tables("snowflake:shop.web.cart_{}"))
    assert year.is_noticed_and_mended() == 1

    # The first recipe is fixed. Its rule can go, and no edge changes when it does.
    year.job("etl", "sales", sales)
    year.job("etl", "hr", hr)
    year.is_right()
    rules, can_go = year.rules(), set(year.change()["removed"])
    year.apply()
    assert year.rules() == rules - can_go
    assert [name for name in can_go if name.startswith("mssql")]
    year.is_right()
    install.command("plan", "--diff", "--exit-code")

    install.stop()
    install.command("undo", "--all", "--apply")
    year.assert_graph(year.written)
