# Values for DataHub's prerequisites chart, whose single broker allows no transactions as shipped.
# Helm replaces the whole text, so the first three lines repeat the chart's own.
# If you run separate broker pods, add the last line to kafka.broker.extraConfig.
kafka:
  controller:
    extraConfig: |
      default.replication.factor=1
      offsets.topic.replication.factor=1
      transaction.state.log.replication.factor=1
      transaction.state.log.min.isr=1
