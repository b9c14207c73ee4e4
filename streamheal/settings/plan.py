"""What `plan` remembers from one run to the next."""

from typing import Self

from pydantic import field_validator, model_validator

from streamheal.settings.section import Section


class PlanSettings(Section):
    """`plan`: the ids of the choices that a person has answered, and of those that are still open."""

    accepted: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    open: tuple[str, ...] = ()
    """An earlier plan has asked these, so `plan --diff` does not count them as new."""

    @field_validator("accepted", "rejected", "open", mode="before")
    @classmethod
    def _may_be_a_bare_heading(cls, given: object) -> object:
        return () if given is None else given

    @model_validator(mode="after")
    def _has_one_answer_each(self) -> Self:
        if both := sorted(set(self.accepted) & set(self.rejected)):
            raise ValueError(f"{both[0]} is both accepted and rejected")
        return self
