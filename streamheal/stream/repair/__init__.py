"""Repair on Kafka: the service's loop, `repair scan` and `undo`."""
