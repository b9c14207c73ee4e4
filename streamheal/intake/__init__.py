"""Other ways in to the resolver: OpenLineage events and CSV files."""
