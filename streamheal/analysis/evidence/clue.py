"""One thing that speaks for or against a change, and how much it weighs."""

from typing import NamedTuple

DECISIVE = 6
"""Enough by itself for any change that a person need not decide."""
OBJECTION = -100
"""More than all that can speak for a change. It is left to a person, who is advised against it."""
VETO = -10_000
"""The change is not even offered."""


class Clue(NamedTuple):
    """Its weight is positive if it speaks for the change. The weights of all clues are added up."""

    kind: str
    """What the JSON output gives as the `basis` of a rewrite, or as the `reason` of a question."""
    weight: int
    text: str
    """A whole sentence, for the person who reviews the plan."""
    settles_a_tie: bool = False
    shows_a_copy: bool = False
    """Whether it shows that the written place really exists, which bears on its other writers too."""
