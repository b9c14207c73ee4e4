"""Pure functions on names: URNs, field paths and how they fold."""
