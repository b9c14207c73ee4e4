"""Settings that decide which references are healed, and how."""

from collections import Counter
from collections.abc import Collection
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from streamheal.names.globs import url_segments
from streamheal.names.literals import literal_pattern, literal_template
from streamheal.names.rules import RULES
from streamheal.names.urns import (
    DATASET_PREFIX,
    LINKED_ENTITY_PREFIXES,
    entity_type,
    parse_dataset,
    parse_field,
    table_of,
    with_escaped_name,
)
from streamheal.settings.section import Section

if TYPE_CHECKING:
    Rule = str
else:
    Rule = Literal[RULES]

MAX_RENAMES_IN_A_ROW = 100


def _platform(given: str) -> str:
    platform = given.strip().removeprefix("urn:li:dataPlatform:")
    return _part_of_urn(platform, "a platform, such as snowflake")


def _env(given: str) -> str:
    return _part_of_urn(given.strip().upper(), "an environment, such as PROD")


def _part_of_urn(part: str, what: str) -> str:
    if not part or any(character in part for character in ",()*? "):
        raise ValueError(f"{part!r} is not {what}")
    return part


def _dataset_urn(urn: str) -> str:
    if parse_dataset(urn) is None:
        raise ValueError(f"{urn!r} is not a dataset URN, such as {DATASET_PREFIX}hive,db.table,PROD)")
    return urn


def _urn_glob(glob: str) -> str:
    start = glob.lower().replace("?", "*").partition("*")[0]
    if not glob or not (start.startswith("urn:li:") or "urn:li:".startswith(start)):
        raise ValueError(f"{glob!r} can match no URN: a glob must cover the whole URN, so start it with *")
    return glob


Platform = Annotated[str, AfterValidator(_platform)]
Env = Annotated[str, AfterValidator(_env)]
DatasetName = Annotated[str, AfterValidator(_dataset_urn)]
UrnGlob = Annotated[str, AfterValidator(_urn_glob)]


class UpstreamPlatform(Section):
    """Puts `platform` in scope. The instance and environment only say what a snapshot reads."""

    platform: Platform
    platform_instance: str | None = None
    env: Env = "PROD"


class PathExpression(Section):
    """The storage paths that `expression` covers belong to `dataset`."""

    expression: str
    dataset: DatasetName

    @field_validator("expression")
    @classmethod
    def _is_a_url(cls, expression: str) -> str:
        if len(url_segments(expression)) < 2:
            raise ValueError(
                f"{expression!r} must start with a scheme and a bucket, as s3://bucket/data/* does"
            )
        return expression


class Limits(Section):
    """Limits a rewrite or a pin to what one writer says. A reference must meet each limit that is set."""

    pipeline: str | None = None
    entity: UrnGlob | tuple[UrnGlob, ...] | None = None
    always: bool = False
    """Whether it holds even where the name as written is a real table."""

    @property
    def entities(self) -> tuple[str, ...]:
        return _as_tuple(self.entity)

    @field_validator("entity")
    @classmethod
    def _names_something(cls, entity: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        if entity == ():
            raise ValueError("is an empty list, which no entity would match")
        return entity


class Pin(Limits):
    """Sends one reference to the dataset or the column `to`."""

    to: str


class RewriteRule(Limits):
    """Proposes another name, platform or environment for the references that it selects."""

    name: str | None = Field(default=None, min_length=1, max_length=100)
    platform: Platform | None = None
    env: Env | None = None
    starts_with: str | tuple[str, ...] = ()
    drop_prefix: str = ""
    add_prefix: str = ""
    match: str | None = None
    replace: str | None = None
    replace_all: bool = False
    to_platform: str | tuple[str, ...] | None = None
    to_env: Env | None = None
    exclude: tuple[str, ...] = ()

    @property
    def to_platforms(self) -> tuple[str, ...]:
        """The platforms to look on. The first that has the table wins."""
        return _as_tuple(self.to_platform)

    @property
    def pattern(self) -> str:
        """`match`, or the pattern that the prefixes stand for."""
        if not self._has_prefixes:
            return self.match or ""
        rests = (literal_pattern(each[len(self.drop_prefix) :]) for each in _as_tuple(self.starts_with))
        return f"^{literal_pattern(self.drop_prefix)}({'|'.join(rests)})"

    @property
    def template(self) -> str | None:
        """`replace`, or the template that the prefixes stand for."""
        if self.drop_prefix or self.add_prefix:
            return literal_template(self.add_prefix) + r"\1"
        return self.replace

    @property
    def _has_prefixes(self) -> bool:
        return bool(self.starts_with or self.drop_prefix or self.add_prefix)

    @field_validator("to_platform")
    @classmethod
    def _names_platforms(cls, given: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        return _platform(given) if isinstance(given, str) else given and tuple(map(_platform, given))

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        from streamheal.names.patterns import substitution  # loads RE2, which most runs do without

        if self._has_prefixes and (self.match is not None or self.replace is not None):
            raise ValueError("use either starts_with, drop_prefix and add_prefix, or match and replace")
        if self.template is None and not (self.to_platform or self.to_env):
            raise ValueError("changes nothing: set add_prefix, drop_prefix, replace, to_platform or to_env")
        if self.replace is not None and not self.match:
            raise ValueError("replace needs a match; '^' stands for the start of the name")
        for start in _as_tuple(self.starts_with):
            if not start.lower().startswith(self.drop_prefix.lower()):
                raise ValueError(
                    f"starts_with {start!r} does not begin with drop_prefix {self.drop_prefix!r}"
                )
        substitution(self.pattern, self.template)
        return self


def _as_tuple(given: str | tuple[str, ...] | None) -> tuple[str, ...]:
    if isinstance(given, str):
        return (given,)
    return given or ()


Pins = dict[str, str | Pin | tuple[Pin, ...]]


def _as_pins(given: str | Pin | tuple[Pin, ...]) -> tuple[Pin, ...]:
    return (Pin(to=given),) if isinstance(given, str) else (given,) if isinstance(given, Pin) else given


def _later_names(old: str, renames: dict[str, str]) -> list[str]:
    names = [old]
    while names[-1] in renames:
        names.append(renames[names[-1]])
        if names[-1] in names[:-1]:
            cycle = " -> ".join(names[names.index(names[-1]) :])
            raise ValueError(f"these form a cycle: {cycle}. Remove the one whose old name is in use again")
        if len(names) > MAX_RENAMES_IN_A_ROW + 1:
            raise ValueError(f"{old!r} is renamed more than {MAX_RENAMES_IN_A_ROW} times in a row")
    return names[1:]


class HealSettings(Section):
    """`heal`: which references are in scope, and the rules that resolve them."""

    upstream_platforms: tuple[UpstreamPlatform, ...] = ()
    resolve_all_platforms: bool | None = None
    same_platform: bool = False
    downstream: bool = False
    related: bool = False
    patches: Literal["skip", "heal"] = "skip"
    stubs: Literal["keep", "merge", "retire"] = "keep"
    stamp_match_type: bool | Literal["auto"] = "auto"
    rules: tuple[Rule, ...] = ("case",)
    paths: tuple[PathExpression, ...] = ()
    rewrites: tuple[RewriteRule, ...] = ()
    pins: Pins = Field(default_factory=dict)
    renames: dict[DatasetName, DatasetName] = Field(default_factory=dict)
    never: tuple[UrnGlob, ...] = ()
    skip_pipelines: tuple[str, ...] = ()

    @field_validator("paths", "rewrites", "pins", "renames", "never", "skip_pipelines", mode="before")
    @classmethod
    def _may_be_a_bare_heading(cls, given: object, info: ValidationInfo) -> object:
        return ({} if info.field_name in ("pins", "renames") else ()) if given is None else given

    @field_validator("pins")
    @classmethod
    def _pins_join_like_with_like(cls, pins: Pins) -> Pins:
        for pin in [(urn, each.to) for urn, given in pins.items() for each in _as_pins(given)]:
            if any(urn.startswith(LINKED_ENTITY_PREFIXES) for urn in pin):
                if entity_type(pin[0]) != entity_type(pin[1]) or not all(urn.endswith(")") for urn in pin):
                    raise ValueError(f"{pin[0]!r} and {pin[1]!r} must be URNs of one type of entity")
                continue
            fields = [parse_field(urn) for urn in pin]
            if any(fields) and not all(fields):
                raise ValueError(f"{pin[0]!r} and {pin[1]!r} must both be dataset URNs, or both field URNs")
            written, target = map(table_of, pin)
            _dataset_urn(with_escaped_name(written) or written)
            _dataset_urn(target)
        return pins

    @field_validator("renames")
    @classmethod
    def _renames_end(cls, renames: dict[str, str]) -> dict[str, str]:
        for old in renames:
            _later_names(old, renames)
        return renames

    @field_validator("rewrites")
    @classmethod
    def _names_differ(cls, rewrites: tuple[RewriteRule, ...]) -> tuple[RewriteRule, ...]:
        for name, n in Counter(rule.name for rule in rewrites if rule.name).most_common(1):
            if n > 1:
                raise ValueError(f"the name {name!r} is given {n} times")
        return rewrites

    @model_validator(mode="after")
    def _something_is_in_scope(self) -> Self:
        if self.resolve_all_platforms is False and not self.upstream_platforms:
            raise ValueError(
                "resolve_all_platforms is false and upstream_platforms is empty, so nothing would be healed"
            )
        return self

    @property
    def platforms(self) -> frozenset[str] | None:
        """The platforms in scope, in lower case, or None for all."""
        if self.resolve_all_platforms or not self.upstream_platforms:
            return None
        return frozenset(entry.platform.lower() for entry in self.upstream_platforms)

    @property
    def has_always(self) -> bool:
        """Whether a rewrite or a pin holds even where the name as written is a real table."""
        return any(rule.always for rule in chain(self.rewrites, *self.pinned().values()))

    @property
    def merges_stubs(self) -> bool:
        """Whether one dataset's lineage may be carried over to another. Pins, renames and `always` do it."""
        pins_datasets = any(not urn.startswith(LINKED_ENTITY_PREFIXES) for urn in self.pins)
        return self.stubs != "keep" or pins_datasets or bool(self.renames) or self.has_always

    @property
    def pins_entities(self) -> bool:
        """Whether a pin is for a job, a chart or a dashboard."""
        return any(urn.startswith(LINKED_ENTITY_PREFIXES) for urn in self.pins)

    @property
    def leaves_stubs(self) -> bool:
        """Whether a reference to a stub may be moved off it."""
        return self.merges_stubs or "twins" in self.rules

    def pinned(self) -> dict[str, tuple[Pin, ...]]:
        """`pins`, each in its long form."""
        return {urn: _as_pins(given) for urn, given in self.pins.items()}

    def later_names(self) -> dict[str, list[str]]:
        """For each old name in `renames`, all that it was called afterwards, in order."""
        return {old: _later_names(old, self.renames) for old in self.renames}

    def unreferenced(self, seen: Collection[str | None]) -> str | None:
        """A warning, if references were seen and none was to one of the listed platforms."""
        named = {platform.lower() for platform in seen if platform}
        missing = sorted(
            {each.platform for each in self.upstream_platforms if each.platform.lower() not in named}
        )
        if not (seen and missing):
            return None
        return (
            f"no reference so far names {', '.join(missing)} of heal.upstream_platforms: check the spelling"
        )
