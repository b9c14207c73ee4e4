# Runs the live and contract suites on DataHub's latest release. This job has not run yet.
name: Live DataHub

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  live:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      DATAHUB_TELEMETRY_ENABLED: "false"
      STREAMHEAL_TEST_GMS: http://localhost:8080
      STREAMHEAL_TEST_GMS_KAFKA: localhost:9092
      # The quickstart turns authentication off, so it takes any token.
      STREAMHEAL_TEST_GMS_TOKEN: unused
      # Its one broker wants three replicas of the transaction log, and so allows no transactions.
      STREAMHEAL_KAFKA__FENCING: "off"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make install
      - name: Start DataHub
        run: .venv/bin/datahub docker quickstart --version stable --dump-logs-on-failure
      - run: make test-live
      - name: Show the end of GMS's log
        if: failure()
        run: docker logs --tail 500 "$(docker ps --all --quiet --filter name=datahub-gms)"
