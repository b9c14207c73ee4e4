"""Turns bytes and files into proposals and back, and talks to the schema registry."""
