"""Puts plain text into a pattern, a replacement or a glob, so that it stands for itself."""

import re

_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")


def literal_pattern(text: str) -> str:
    """For RE2. Unlike `re.escape`, it leaves spaces and hyphens readable."""
    return _SPECIAL.sub(r"\\\g<0>", text)


def literal_template(text: str) -> str:
    return text.replace("\\", "\\\\")


def literal_glob(text: str) -> str:
    """Globs have no escapes, so `?` stands in for `*`, and for what a settings file cannot hold."""
    return re.sub("[*\ud800-\udfff]", "?", text)
