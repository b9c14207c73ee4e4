"""The command line: parses arguments, reads the settings, and wires the parts together."""
