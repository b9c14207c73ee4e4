"""Read-only answers about lineage: explain, report and column tracing."""
