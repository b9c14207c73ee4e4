"""Advice on fixing a wrong name at its source, in the recipe or the code that wrote it."""
