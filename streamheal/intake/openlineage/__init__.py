"""Links the datasets of OpenLineage events to the catalog."""
