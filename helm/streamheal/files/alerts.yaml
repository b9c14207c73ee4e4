# A plain Prometheus rule file for a scrape job named streamheal. The chart puts in its own job and namespace.
groups:
  - name: streamheal
    rules:
      # Only the leading replica exports the graph's gauges, and `max` follows them from one leader to the next.
      - alert: StreamhealWholeShareFalling
        expr: |
          max_over_time((
            max by (namespace, job) (streamheal_graph_edges{job="streamheal", kind="table", state="whole"})
            / sum by (namespace, job) (max without (instance, pod) (streamheal_graph_edges{job="streamheal", kind="table"}))
          )[7d:30m])
          - max by (namespace, job) (streamheal_graph_edges{job="streamheal", kind="table", state="whole"})
          / sum by (namespace, job) (max without (instance, pod) (streamheal_graph_edges{job="streamheal", kind="table"}))
          > 0.05
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: The share of table edges that join real datasets has fallen.
          runbook_url: docs/operations.md#streamhealwholesharefalling

      - alert: StreamhealHealedEdgesGoingBack
        expr: |
          max by (namespace, job) (max_over_time(streamheal_graph_healed_edges{job="streamheal", kind="table"}[1d]))
          - max by (namespace, job) (streamheal_graph_healed_edges{job="streamheal", kind="table"})
          >= 10
          and
          max by (namespace, job) (streamheal_graph_healed_edges{job="streamheal", kind="table"})
          < 0.95 * max by (namespace, job) (max_over_time(streamheal_graph_healed_edges{job="streamheal", kind="table"}[1d]))
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: Many edges that streamheal had healed are back at the names that their producers wrote.
          runbook_url: docs/operations.md#streamhealhealededgesgoingback

      # The series `other` always exists, so it tells whether the graph was measured at all back then.
      - alert: StreamhealWriterNewlyBroken
        expr: |
          max by (namespace, job, writer) (streamheal_graph_broken_edges{job="streamheal"})
          - (
            max by (namespace, job, writer) (max_over_time(streamheal_graph_broken_edges{job="streamheal"}[1d] offset 6h))
            or 0 * max by (namespace, job, writer) (streamheal_graph_broken_edges{job="streamheal"})
          )
          >= 3
          and on (namespace, job)
          max_over_time(streamheal_graph_broken_edges{job="streamheal", writer="other"}[1d] offset 6h)
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: A writer has more broken edges than it had before.
          runbook_url: docs/operations.md#streamhealwriternewlybroken

      - alert: StreamhealGraphNotMeasured
        expr: max by (namespace, job) (streamheal_graph_failures{job="streamheal"}) >= 2
        labels: {severity: warning}
        annotations:
          summary: The whole graph cannot be measured, so drift would go unnoticed.
          runbook_url: docs/operations.md#streamhealgraphnotmeasured

      - alert: StreamhealAbsent
        expr: absent(streamheal_ready{job="streamheal"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No streamheal replica answers.
          runbook_url: docs/operations.md#streamhealabsent

      - alert: StreamhealNotReady
        expr: streamheal_ready{job="streamheal"} == 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: A replica has not caught up with the catalog.
          runbook_url: docs/operations.md#streamhealnotready

      - alert: StreamhealRestarting
        expr: changes(process_start_time_seconds{job="streamheal"}[30m]) > 3
        labels: {severity: critical}
        annotations:
          summary: A replica keeps stopping.
          runbook_url: docs/operations.md#streamhealrestarting

      # A burst is normal while commits go on, and so is a lag of 1 after a transaction marker.
      - alert: StreamhealLagWithoutCommits
        expr: |
          streamheal_lag_records{job="streamheal"} > 1
          unless time() - streamheal_last_commit_timestamp_seconds{job="streamheal"} < 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Records wait, and a loop commits nothing.
          runbook_url: docs/operations.md#streamheallagwithoutcommits

      - alert: StreamhealRetrying
        expr: rate(streamheal_retries_total{job="streamheal"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A loop keeps backing off.
          runbook_url: docs/operations.md#streamhealretrying

      - alert: StreamhealTableStale
        expr: |
          time() - streamheal_table_synced_timestamp_seconds{job="streamheal"} > 300
          and streamheal_ready{job="streamheal"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica's catalog cache no longer follows the catalog topic.
          runbook_url: docs/operations.md#streamhealtablestale

      - alert: StreamhealTableIncomplete
        expr: |
          streamheal_table_complete{job="streamheal"} == 0
          and streamheal_ready{job="streamheal"} == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The catalog cache does not hold the whole catalog.
          runbook_url: docs/operations.md#streamhealtableincomplete

      - alert: StreamhealSnapshotFailing
        expr: |
          sum by (namespace, job) (increase(streamheal_snapshots_total{job="streamheal", result="failed"}[1h])) > 0
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: Snapshots of GMS keep failing.
          runbook_url: docs/operations.md#streamhealsnapshotfailing

      # Each `unless` sees a series that starts at 1, which has no increase.
      - alert: StreamhealUnreadableRecords
        expr: |
          sum by (namespace, job, reason) (increase(streamheal_unreadable_total{job="streamheal"}[15m])) > 0
          or
          sum by (namespace, job, reason) (
            increase(streamheal_changelog_unreadable_total{job="streamheal"}[15m]) > 0
            or
            (streamheal_changelog_unreadable_total{job="streamheal"} > 0
             unless streamheal_changelog_unreadable_total{job="streamheal"} offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Records cannot be read.
          runbook_url: docs/operations.md#streamhealunreadablerecords

      - alert: StreamhealDeadLetters
        expr: |
          sum by (namespace, job, reason) (
            increase(streamheal_dead_letters_total{job="streamheal"}[15m]) > 0
            or
            (streamheal_dead_letters_total{job="streamheal"} > 0
             unless streamheal_dead_letters_total{job="streamheal"} offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Proposals went to the dead-letter topic, not to DataHub.
          runbook_url: docs/operations.md#streamhealdeadletters

      # The `unless` sees a replica that counted a refusal before its first scrape.
      - alert: StreamhealProposalsRefused
        expr: |
          sum by (namespace, job, by) (
            increase(streamheal_refused_proposals_total{job="streamheal"}[15m]) > 0
            or
            (streamheal_refused_proposals_total{job="streamheal"} > 0
             unless streamheal_refused_proposals_total{job="streamheal"} offset 15m)
          )
        labels: {severity: critical}
        annotations:
          summary: DataHub refused proposals that streamheal had changed.
          runbook_url: docs/operations.md#streamhealproposalsrefused

      - alert: StreamhealHealingErrors
        expr: sum by (namespace, job) (increase(streamheal_exceptions_total{job="streamheal"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records passed unhealed after an error in streamheal.
          runbook_url: docs/operations.md#streamhealhealingerrors

      # The two spikes compare shares, not rates, so an ingestion run of the usual kind fires neither.
      - alert: StreamhealRewriteSpike
        expr: |
          sum by (namespace, job) (increase(streamheal_references_total{job="streamheal", verdict="NORMALIZED"}[1h]))
          / (sum by (namespace, job) (increase(streamheal_references_total{job="streamheal"}[1h])) > 500)
          - (
            sum by (namespace, job) (increase(streamheal_references_total{job="streamheal", verdict="NORMALIZED"}[7d] offset 1h))
            or 0 * sum by (namespace, job) (streamheal_references_total{job="streamheal"})
          )
          / (sum by (namespace, job) (increase(streamheal_references_total{job="streamheal"}[7d] offset 1h)) > 500)
          > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Far more references are rewritten than in the past week.
          runbook_url: docs/operations.md#streamhealrewritespike

      - alert: StreamhealUnresolvedSpike
        expr: |
          sum by (namespace, job) (increase(streamheal_references_total{job="streamheal", verdict="UNRESOLVED"}[1h]))
          / (sum by (namespace, job) (increase(streamheal_references_total{job="streamheal"}[1h])) > 500)
          - (
            sum by (namespace, job) (increase(streamheal_references_total{job="streamheal", verdict="UNRESOLVED"}[7d] offset 1h))
            or 0 * sum by (namespace, job) (streamheal_references_total{job="streamheal"})
          )
          / (sum by (namespace, job) (increase(streamheal_references_total{job="streamheal"}[7d] offset 1h)) > 500)
          > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Far more references are unresolved than in the past week.
          runbook_url: docs/operations.md#streamhealunresolvedspike

      - alert: StreamhealRepairBackingOff
        expr: |
          sum by (namespace, job) (increase(streamheal_repairs_total{job="streamheal", outcome="backed_off"}[30m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Repair keeps backing off from stored lineage.
          runbook_url: docs/operations.md#streamhealrepairbackingoff
