"""Typed settings, one file for each concern."""

from streamheal.settings.heal import HealSettings
from streamheal.settings.root import Settings

__all__ = ["HealSettings", "Settings"]
