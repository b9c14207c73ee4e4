# A plain Prometheus rule file for a scrape job named streamheal. The chart puts in its own job and namespace.
groups:
  - name: streamheal
    rules:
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
          summary: A replica's table no longer follows the catalog topic.
          runbook_url: docs/operations.md#streamhealtablestale

      - alert: StreamhealTableIncomplete
        expr: |
          streamheal_table_complete{job="streamheal"} == 0
          and streamheal_ready{job="streamheal"} == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The table does not hold the whole catalog.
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
