"""Facts about datasets, how an event becomes one, and the table that holds them."""

from streamheal.catalog.rows import Dataset
from streamheal.catalog.table import Entry, Table

__all__ = ["Dataset", "Entry", "Table"]
