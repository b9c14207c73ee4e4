"""Finds what is broken in an estate and what would mend it, for `report`, `plan` and `explain` to show."""
