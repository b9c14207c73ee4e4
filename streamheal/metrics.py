"""The one list of metrics. The table in docs/reference/metrics.md is checked against it.

Labels come from bounded sets, and never hold a URN.
"""

import collections
from collections.abc import Iterable
from operator import attrgetter

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from streamheal.heal import Reason, Resolution, Verdict
from streamheal.lineage.locations import LOCATIONS
from streamheal.names.rules import label

MAX_PLATFORMS = 100
"""Producers choose platform names, so any beyond this many share the label `other`."""

OUTCOMES = ("forwarded", "unchanged", "stamped", "healed", "skipped", "unreadable")
UNREADABLE_REASONS = (
    "tombstone",
    "foreign_framing",
    "truncated",
    "bad_avro",
    "unknown_schema",
    "foreign_schema",
    "bad_json",
    "wrong_shape",
)

labels_of = attrgetter("verdict", "platform", "reason", "rules", "column", "source")
"""All that the metrics read of a resolution."""


class Metrics:
    """One replica's Prometheus metrics, in a registry of their own."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.platforms_seen: set[str] = set()
        self._labelled: set[str] = set()
        counter, gauge = self._counter, self._gauge

        self.graph_edges = gauge(
            "graph_edges",
            "Table and column edges in DataHub: whole, broken or never_ingested.",
            "kind",
            "state",
        )
        self.graph_healed_edges = gauge(
            "graph_healed_edges", "Whole edges that depend on a rewrite of streamheal's.", "kind"
        )
        self.graph_broken_edges = gauge(
            "graph_broken_edges", "Broken table edges, by who wrote them.", "writer"
        )
        self.graph_measured = gauge(
            "graph_measured_timestamp_seconds", "When this replica last measured the whole graph."
        )
        self.graph_failures = gauge("graph_failures", "Measurements of the graph that have failed in a row.")

        self.records = counter("records", "Records relayed, by what was done with them.", "outcome")
        self.aspects = counter("lineage_aspects", "Lineage aspects that the relay examined.", "aspect")
        self.references = counter("references", "References given a verdict.", "verdict", "platform")
        self.no_verdict = counter("references_skipped", "References given no verdict.", "reason")
        self.rewrites = counter("rewrites", "References that the relay rewrote.", "kind", "rule")
        self.named_rewrites = counter(
            "named_rewrites", "References that the relay rewrote by one of heal.rewrites.", "name"
        )
        self.carried = counter("carried_edges", "Edges of stubs that were written to their real datasets.")
        self.schema_failures = counter(
            "schema_lookups_failed", "Column references whose schema GMS did not give."
        )
        self.patch_skipped = counter("patch_skipped", "Lineage patches that passed unhealed.", "aspect")
        self.patch_removes = counter(
            "patch_removes_translated", "Patch removes redirected by the ledger.", "aspect"
        )
        self.unreadable = counter("unreadable", "Proposals that could not be read.", "reason")
        self.exceptions = counter(
            "exceptions", "Records passed on unhealed after an error in streamheal itself."
        )
        self.oversize = counter("oversize", "Healed records that went out unhealed because of their size.")
        self.dead_letters = counter("dead_letters", "Records sent to the dead-letter topic.", "reason")
        self.refused = counter(
            "refused_proposals", "Proposals that streamheal changed or wrote, and DataHub refused.", "by"
        )
        self.failed_followed = gauge("failed_proposals_followed", "1 if such refusals would be noticed.")

        self.ready = gauge("ready", "1 once the catalog cache has caught up.")
        self.lag = gauge("lag_records", "Records that this replica has yet to finish.", "loop")
        self.last_commit = gauge("last_commit_timestamp_seconds", "When offsets were last committed.", "loop")
        self.retries = counter("retries", "Times that a loop rewound and backed off.", "loop")
        self.fencing = gauge("fencing", "1 if the broker refuses a replica that has lost its partitions.")

        self.table_size = gauge("table_datasets", "Live datasets in the catalog cache.")
        self.table_complete = gauge("table_complete", "1 if the catalog cache holds every slice in scope.")
        self.table_lag = gauge(
            "table_lag_seconds", "How long ago the catalog cache last held the whole changelog."
        )
        self.table_synced = gauge(
            "table_synced_timestamp_seconds", "When the catalog topic was last read to its end."
        )
        self.table_expired = counter("table_expired", "Deleted datasets whose facts this replica expired.")
        self.changelog_unreadable = counter(
            "changelog_unreadable", "Changelog events that could not be read.", "reason"
        )
        self.changelog_gaps = counter(
            "changelog_gaps", "Times that changelog events expired before they were read."
        )
        self.snapshots = counter("snapshots", "Snapshots of GMS that this replica ran.", "result")
        self.snapshot_time = gauge(
            "snapshot_timestamp_seconds", "When the oldest slice was last read from GMS."
        )
        self.lookups = counter("gms_lookups", "Names that GMS was asked about.", "result")

        self.ledger_entries = gauge("ledger_entries", "Entries in the ledger.", "kind")
        self.ledger_bytes = gauge("ledger_bytes", "The size of the ledger's entries, uncompressed.")
        self.ledger_expired = counter("ledger_expired", "Ledger entries that this replica expired.", "cause")

        self.repairs = counter("repairs", "Repairs of stored lineage, by what became of them.", "outcome")
        self.repair_rewrites = counter("repair_rewrites", "References that repair rewrote.", "rule")
        self.repair_waiting = gauge("repair_waiting_aspects", "Stored aspects with an unresolved reference.")
        self.repair_queue = gauge(
            "repair_queue_aspects", "Stored aspects due for another look on this replica."
        )

        self.curated_stubs = gauge(
            "curated_stubs", "Merged stubs that are not retired, because people have worked on them."
        )
        self.openlineage_events = counter(
            "openlineage_events", "OpenLineage events, by what became of them.", "outcome"
        )
        self.openlineage_facets_ignored = counter(
            "openlineage_facets_ignored", "Facets of OpenLineage events that had the wrong shape.", "facet"
        )
        self.openlineage_lineage_unused = counter(
            "openlineage_lineage_unused",
            "OpenLineage events with lineage that is not written, by why.",
            "reason",
        )
        self.openlineage_datasets = counter(
            "openlineage_datasets", "Datasets in OpenLineage events: linked, or why not.", "result"
        )

        # A series that first appears at 1 shows no increase, so those that can be named start at 0.
        for metric, values in (
            (self.records, OUTCOMES),
            (self.patch_skipped, LOCATIONS),
            (self.unreadable, UNREADABLE_REASONS),
            (self.ledger_expired, ("run", "deleted", "replaced")),
            (self.refused, ("relay", "repair", "openlineage", "import")),
            (self.snapshots, ("complete", "failed")),
            (self.lookups, ("answered", "failed", "skipped", "breaker_open", "aliases_not_ready")),
            (self.repairs, ("written", "shadowed", "conflict", "refused", "backed_off", "too_large")),
        ):
            for value in values:
                metric.labels(value)

    def count_references(self, resolutions: Iterable[Resolution], *, relayed: bool = True) -> None:
        for (verdict, platform, reason, rules, column, source), n in collections.Counter(
            map(labels_of, resolutions)
        ).items():
            if verdict is None:
                self.no_verdict.labels(reason.value).inc(n)
            else:
                self.references.labels(verdict.value, self._platform_label(platform)).inc(n)
            if verdict is Verdict.NORMALIZED and relayed:
                self.rewrites.labels("column" if column else "dataset", label(rules)).inc(n)
                if source and not source.startswith("pins["):
                    self.named_rewrites.labels(source).inc(n)
            if reason is Reason.SCHEMA_LOOKUP_FAILED:
                self.schema_failures.inc(n)
            if platform and len(self.platforms_seen) < 10 * MAX_PLATFORMS:
                self.platforms_seen.add(platform)

    def _platform_label(self, platform: str) -> str:
        if len(self._labelled) < MAX_PLATFORMS and len(platform) <= 64:
            self._labelled.add(platform)
        return platform if platform in self._labelled else "other"

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"streamheal_{name}_total", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"streamheal_{name}", meaning, labels, registry=self.registry)
