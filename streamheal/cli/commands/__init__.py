"""One module for each command, which defines `command`.

`--help` imports them all, so each imports what is heavy inside its function.
"""
