"""Decides which dataset or column one name means: by case, by the name rules and by the user's own rules."""
