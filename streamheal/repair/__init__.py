"""The ledger, and the decisions that rest on it. It does no I/O beyond its store."""
