# Series in promtool's notation, one sample a minute. test_monitoring.py makes each case a promtool test.
- name: an ingestion run with the usual shares, and an idle loop behind a transaction marker
  at: 150m
  series:
    streamheal_ready{}: "1x150"
    streamheal_table_complete{}: "1x150"
    streamheal_table_synced_timestamp_seconds{}: "0+60x150"
    process_start_time_seconds{}: "0x140 8400x10"
    streamheal_lag_records{loop="relay"}: "0x120 90000x30"
    streamheal_last_commit_timestamp_seconds{loop="relay"}: "0+60x150"
    streamheal_lag_records{loop="repair"}: "1x150"
    streamheal_last_commit_timestamp_seconds{loop="repair"}: "0x150"
    streamheal_retries_total{loop="relay"}: "0x144 3x6"
    streamheal_snapshots_total{result="failed"}: "0x100 1x50"
    streamheal_unreadable_total{reason="bad_json"}: "4x150"
    streamheal_changelog_unreadable_total{reason="truncated"}: "1x150"
    streamheal_dead_letters_total{reason="too_large"}: "2x150"
    streamheal_refused_proposals_total{by="relay"}: "0x100 1x50"
    streamheal_references_total{verdict="EXACT"}: "0+20x119 2400+2000x30"
    streamheal_references_total{verdict="NORMALIZED"}: "0+40x119 4800+4000x30"
    streamheal_references_total{verdict="UNRESOLVED"}: "0+40x119 4800+4000x30"
  fires: {}

- name: a new install has no past to compare with
  at: 50m
  series:
    streamheal_ready{}: "1x50"
    streamheal_references_total{verdict="NORMALIZED"}: "0+1000x50"
  fires: {}

- name: every replica is gone
  at: 20m
  series:
    streamheal_ready{}: "1x5"
  fires: {StreamhealAbsent: [{}]}

- name: a replica that is still reading is neither stale nor incomplete
  at: 130m
  series:
    streamheal_ready{}: "0x130"
    streamheal_table_complete{}: "0x130"
    streamheal_table_synced_timestamp_seconds{}: "0x130"
  fires: {StreamhealNotReady: [{}]}

- name: a crash loop
  at: 10m
  series:
    streamheal_ready{}: "1x10"
    process_start_time_seconds{}: "0+60x10"
  fires: {StreamhealRestarting: [{}]}

- name: the broker is away, and one loop has never committed
  at: 20m
  series:
    streamheal_ready{}: "1x20"
    streamheal_lag_records{loop="relay"}: "40x20"
    streamheal_lag_records{loop="repair"}: "40x20"
    streamheal_last_commit_timestamp_seconds{loop="relay"}: "60x20"
    streamheal_retries_total{loop="relay"}: "0+10x20"
    streamheal_table_synced_timestamp_seconds{}: "60x20"
  fires:
    StreamhealLagWithoutCommits: [{loop: relay}, {loop: repair}]
    StreamhealRetrying: [{loop: relay}]
    StreamhealTableStale: [{}]

- name: GMS refuses every snapshot
  at: 130m
  series:
    streamheal_ready{}: "1x130"
    streamheal_table_complete{}: "0x130"
    streamheal_snapshots_total{result="failed"}: "1+1x130"
  fires: {StreamhealTableIncomplete: [{}], StreamhealSnapshotFailing: [{}]}

- name: bad records, and the first dead letter
  at: 10m
  series:
    streamheal_ready{}: "1x10"
    streamheal_unreadable_total{reason="bad_json"}: "0x5 1x5"
    streamheal_changelog_unreadable_total{reason="truncated"}: "1+1x10"
    streamheal_changelog_unreadable_total{reason="bad_avro"}: "_x5 1x5"
    streamheal_dead_letters_total{reason="too_large"}: "_x5 1x5"
    streamheal_exceptions_total{}: "0x5 1x5"
  fires:
    StreamhealUnreadableRecords: [{reason: bad_json}, {reason: truncated}, {reason: bad_avro}]
    StreamhealDeadLetters: [{reason: too_large}]
    StreamhealHealingErrors: [{}]

- name: a connector starts to change the case of its references
  at: 150m
  series:
    streamheal_ready{}: "1x150"
    streamheal_references_total{verdict="EXACT"}: "0+100x150"
    streamheal_references_total{verdict="NORMALIZED"}: "_x100 0+300x50"
  fires: {StreamhealRewriteSpike: [{}]}

- name: a platform's datasets leave the catalog
  at: 150m
  series:
    streamheal_ready{}: "1x150"
    streamheal_references_total{verdict="EXACT"}: "0+100x150"
    streamheal_references_total{verdict="UNRESOLVED"}: "0+5x99 500+300x50"
  fires: {StreamhealUnresolvedSpike: [{}]}

- name: repair and another writer keep undoing each other
  at: 70m
  series:
    streamheal_ready{}: "1x70"
    streamheal_repairs_total{outcome="backed_off"}: "1+1x70"
  fires: {StreamhealRepairBackingOff: [{}]}

- name: DataHub refuses a healed proposal, and a new replica finds a refused repair before its first scrape
  at: 10m
  series:
    streamheal_ready{}: "1x10"
    streamheal_refused_proposals_total{by="relay"}: "0x5 1x5"
    streamheal_refused_proposals_total{by="repair"}: "_x5 1x5"
    streamheal_refused_proposals_total{by="import"}: "0x10"
  fires: {StreamhealProposalsRefused: [{by: relay}, {by: repair}]}

- name: a warehouse gains an instance after the lead has passed to another replica
  at: 240m
  series:
    streamheal_ready{}: "1x240"
    streamheal_graph_edges{pod="a", kind="table", state="whole"}: "81x100"
    streamheal_graph_edges{pod="a", kind="table", state="broken"}: "19x100"
    streamheal_graph_edges{pod="b", kind="table", state="whole"}: "_x110 40x130"
    streamheal_graph_edges{pod="b", kind="table", state="broken"}: "_x110 60x130"
  fires: {StreamhealWholeShareFalling: [{}]}

- name: a graph that grows, dips for one measurement, and loses a few healed edges
  at: 480m
  series:
    streamheal_ready{}: "1x480"
    streamheal_graph_edges{kind="table", state="whole"}: "800+1x419 650x60"
    streamheal_graph_edges{kind="table", state="broken"}: "200x419 570x60"
    streamheal_graph_edges{kind="column", state="whole"}: "900x200 100x280"
    streamheal_graph_edges{kind="column", state="broken"}: "100x200 900x280"
    streamheal_graph_healed_edges{kind="table"}: "1000x200 980x280"
    streamheal_graph_broken_edges{writer="other"}: "0x480"
    streamheal_graph_broken_edges{writer="dbt"}: "200x200 202x280"
    streamheal_graph_failures{}: "0x380 1x100"
  fires: {}

- name: a DEV copy takes twelve healed edges, and the whole share stays
  at: 240m
  series:
    streamheal_ready{}: "1x240"
    streamheal_graph_edges{kind="table", state="whole"}: "179x240"
    streamheal_graph_healed_edges{kind="table"}: "127x100 115x140"
  fires: {StreamhealHealedEdgesGoingBack: [{}]}

- name: a new recipe and an old one break edges
  at: 480m
  series:
    streamheal_ready{}: "1x480"
    streamheal_graph_broken_edges{writer="other"}: "0x480"
    streamheal_graph_broken_edges{writer="looker"}: "_x370 3x110"
    streamheal_graph_broken_edges{writer="dbt"}: "20x370 40x110"
    streamheal_graph_broken_edges{writer="spark"}: "50x480"
  fires: {StreamhealWriterNewlyBroken: [{writer: looker}, {writer: dbt}]}

- name: on a new install no writer is newly broken
  at: 240m
  series:
    streamheal_ready{}: "1x240"
    streamheal_graph_broken_edges{writer="other"}: "0x240"
    streamheal_graph_broken_edges{writer="dbt"}: "200x240"
  fires: {}

- name: the graph outgrows the memory for measuring it
  at: 130m
  series:
    streamheal_ready{}: "1x130"
    streamheal_graph_failures{}: "1x60 2x70"
  fires: {StreamhealGraphNotMeasured: [{}]}
