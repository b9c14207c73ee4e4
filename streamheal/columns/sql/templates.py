"""Fills in the simple parts of templates: dbt's and Looker's table names, and Tableau's parameters."""

import re

_REPLACEMENTS = (
    (re.compile(r"\{#.*?#\}|\{\{-?\s*config\s*\(.*?\)\s*-?\}\}", re.DOTALL), ""),
    (
        re.compile(
            r"""\{\{-?\s*(?:ref|source)\s*\((?:\s*["'][^"']*["']\s*,)?\s*["'](\w+)["']\s*\)\s*-?\}\}"""
        ),
        r"\1",
    ),
    (re.compile(r"\$\{(\w+)\.SQL_TABLE_NAME\}"), r"\1"),
    (re.compile(r"<\[?Parameters\]?\.[^<>]+>"), "NULL"),
    (
        re.compile(r"/\*!\d{5,6}(.*?)\*/", re.DOTALL),
        r"\1",
    ),  # MySQL runs these, and mysqldump puts views in them
)


def fill_in_template(text: str) -> str:
    """`{{ ref('orders') }}` and `${orders.SQL_TABLE_NAME}` become `orders`. Macros stay as they are."""
    for pattern, replacement in _REPLACEMENTS:
        text = pattern.sub(replacement, text)
    return text
