"""Finds the real table that a wrong name stands for. `gather.py` runs the steps, so start reading there."""
