"""The one model of lineage: where aspects hold references, what a write does to them, and the graph."""
