"""OpenLineage events as they arrive, and the proposals that they become."""
