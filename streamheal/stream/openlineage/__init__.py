"""OpenLineage events in the service: the loop over their topic, and the HTTP route that feeds it."""
