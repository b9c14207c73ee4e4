"""Resolves references and rewrites aspects. It does no I/O, and returns what it did as data."""

from streamheal.heal.healer import Healed, Healer
from streamheal.resolve.resolver import Resolver
from streamheal.resolve.results import Reason, Resolution, Rewrite, Verdict

__all__ = ["Healed", "Healer", "Reason", "Resolution", "Resolver", "Rewrite", "Verdict"]
