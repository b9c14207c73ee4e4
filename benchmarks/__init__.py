"""Measurements. `make bench` runs them all, and docs/benchmarks.md has the method of each."""
