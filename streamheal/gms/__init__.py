"""Talks to DataHub's metadata service."""
