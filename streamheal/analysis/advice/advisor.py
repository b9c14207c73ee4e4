"""Words the fix for one mistake of one writer, so that following it breaks nothing else."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

from streamheal.analysis.advice.differences import LOWER, Comparison, NamePart, compare_names
from streamheal.analysis.advice.recipes import RECIPES, WAREHOUSE_CONNECTORS, Reach, Recipe, RecipeOption
from streamheal.analysis.estate import Estate
from streamheal.analysis.matching.model import Correction
from streamheal.analysis.mentions import Scope
from streamheal.analysis.writers import Writer
from streamheal.names.platforms import NAME_PARTS
from streamheal.names.urns import DATASET_PREFIX, parse_dataset, with_escaped_name

ONLY_THE_RULE = "only the rule can mend it"

_RENAME_REAL_TABLES = (NamePart.ENV, NamePart.INSTANCE, NamePart.CASE)
_WHERE_NAMES_ARE_TYPED = {
    "airflow": "in the inlets, outlets and connections of these tasks",
    "datahub-lineage-file": "on each entity of the lineage file",
}


class Advisor:
    """Gives the fix at the source for the mistakes of an estate.

    The advice only ever changes the recipe that holds the wrong name, so no real table gets a new URN.
    An option is advised only if it suits every name of that recipe which it would change. Therefore all
    the advice for one estate can be followed together.
    """

    def __init__(self, estate: Estate) -> None:
        self._mentions = estate.mentions
        self._evidence = estate.evidence
        self._names_of = cache(self._compare_names_of)

    def fix_for(self, correction: Correction) -> str:
        return self.fix(correction.writers, correction.connector, correction.targets)

    def fix(self, writers: Collection[Writer], connector: str, targets: Mapping[str, str]) -> str:
        """Returns the advice without a final full stop.

        `targets` has the real dataset for each URN that the writers got wrong in one and the same way.
        """
        example, names = _example(targets)
        wrong = [part for part, values in names.items() if values.is_wrong]
        if not wrong:
            return "write each comma in a name as `%2C`, since the URN is not valid otherwise"
        recipe = RECIPES.get(connector)
        if recipe is None and connector not in WAREHOUSE_CONNECTORS:
            return _fix_by_hand(connector, names, wrong)
        is_warehouse = connector in WAREHOUSE_CONNECTORS
        recipe = recipe or Recipe()
        options = recipe.options
        if names[NamePart.PLATFORM].real == recipe.own_platform:
            options = []
        elif recipe.output_options and self._is_output(writers, example):
            options = recipe.output_options
        usable = {part: [each for each in options if _can_set(each, part, names)] for part in wrong}
        others = self._other_names(writers, connector, recipe) if any(usable.values()) else []
        chosen = {
            part: next((each for each in usable[part] if not _would_break(each, names, others)), None)
            for part in wrong
        }
        obstacles = {
            part: _obstacle(part, names, usable[part], is_warehouse=is_warehouse)
            for part in wrong
            if chosen[part] is None
        }
        # Half a fix gives names that the rule no longer matches. Only `case` is healed whatever the name.
        if len(obstacles) == len(wrong) or obstacles.keys() - {NamePart.CASE}:
            return f"{ONLY_THE_RULE}, since {next(iter(obstacles.values()))}"
        advice = _set_options([option for option in chosen.values() if option], names, recipe)
        return f"{advice}. Only the rule can mend the letter case" if obstacles else advice

    def _is_output(self, writers: Iterable[Writer], name: str) -> bool:
        """Whether the writers name it as a job's output, or write lineage on it."""
        mentions = filter(None, (self._mentions.doubtful[writer].get(name) for writer in writers))
        return any(each.scopes & Scope.DOWNSTREAM or not each.references for each in mentions)

    def _other_names(self, writers: Collection[Writer], connector: str, recipe: Recipe) -> list[Comparison]:
        """Each kind of name that the recipe refers to, whether right or wrong, but for its own datasets."""
        if recipe.spans_flows and not any(writer.pipeline for writer in writers):
            unnamed = [writer for writer in self._mentions.doubtful if not writer.pipeline]
            writers = [writer for writer in unnamed if self._mentions.connector(writer) == connector]
        return [
            names
            for writer in writers
            for names in self._names_of(writer)
            if names[NamePart.PLATFORM].real != recipe.own_platform
        ]

    def _compare_names_of(self, writer: Writer) -> list[Comparison]:
        """One name stands for all of its database that have the same mistake."""
        respelled = self._evidence.respelled
        targets = {name: name for name in self._mentions.sound[writer]}
        targets |= {
            name: respelled[name].urn for name in self._mentions.doubtful[writer] if name in respelled
        }
        for correction in self._evidence.corrections:
            if writer in correction.writers:
                targets |= correction.targets
        kinds = {_kind_of(name, real): name for name, real in targets.items()}
        return list(filter(None, (_compare(name, targets[name]) for name in kinds.values())))


def _kind_of(name: str, real: str) -> tuple[object, ...]:
    """Equal for names that no option tells apart. A schema counts only where it is wrong."""
    place, schema, has_capitals = _outline(real)
    if name == real:
        return place, has_capitals
    written_place, written_schema, is_written_with_capitals = _outline(name)
    return place, has_capitals, written_place, is_written_with_capitals, schema != written_schema and schema


def _outline(urn: str) -> tuple[str, str, bool]:
    """The URN without its table and schema or folders, the schema, and whether the name has capitals."""
    platform, _, rest = urn[len(DATASET_PREFIX) :].partition(",")
    name, _, env = rest.rpartition(",")
    head, schema = name.partition("/")[0].rpartition(".")[0], ""
    if NAME_PARTS.get(platform) == 3:
        head, _, schema = head.rpartition(".")
    return f"{platform},{head},{env}", schema.lower(), name != name.lower()


def _compare(name: str, real: str) -> Comparison | None:
    written, dataset = parse_dataset(with_escaped_name(name) or name), parse_dataset(real)
    return compare_names(written, dataset) if written and dataset else None


def _example(targets: Mapping[str, str]) -> tuple[str, Comparison]:
    """The first name, or the first whose real table has capitals, since that shows a wrong case too."""
    name = min(targets, key=lambda each: (not _outline(targets[each])[2], each))
    names = _compare(name, targets[name])
    assert names, "a mistake is always between two datasets"
    return name, names


def _can_set(option: RecipeOption, part: NamePart, names: Comparison) -> bool:
    accepts = option.values is None or names[part].real in option.values
    return option.part is part and accepts and option.applies(names)


def _would_break(option: RecipeOption, names: Comparison, others: Iterable[Comparison]) -> bool:
    """Whether the option would also change a name of the recipe that needs another value."""
    return any(_reaches(option, names, other) and _disagree(option, names, other) for other in others)


def _reaches(option: RecipeOption, names: Comparison, other: Comparison) -> bool:
    def is_written_alike(part: NamePart) -> bool:
        return _written(names, part).lower() == _written(other, part).lower()

    same = {
        Reach.RECIPE: [],
        Reach.PLATFORM: [NamePart.PLATFORM],
        Reach.SAME_VALUE: [NamePart.PLATFORM, option.part],
        Reach.CONNECTION: [NamePart.PLATFORM, NamePart.ENV, NamePart.INSTANCE, NamePart.DATABASE],
    }
    return all(map(is_written_alike, same[option.reach]))


def _written(names: Comparison, part: NamePart) -> str:
    return names[part].written if part in names else ""


def _disagree(option: RecipeOption, names: Comparison, other: Comparison) -> bool:
    part = option.part
    if option.constant:  # it adds or drops a part, whatever its value
        return not (part in other and other[part].is_wrong)
    if part is not NamePart.CASE:
        return names[part].real != (other[part].real if part in other else "")
    if names[part].real == LOWER or other[part].real != LOWER:
        return (names[part].real == LOWER) != (other[part].real == LOWER)
    # A name in lower case may be right only because the recipe lowers it. That is ruled out on a platform
    # whose connector keeps the case.
    return other[part].is_wrong or other[NamePart.PLATFORM].real != names[NamePart.PLATFORM].real


def _obstacle(part: NamePart, names: Comparison, usable: list[RecipeOption], *, is_warehouse: bool) -> str:
    """Why the recipe cannot be told the right value of this part."""
    if usable:
        return f"the recipe's option for the {part} would break others of its references"
    if is_warehouse and part in _RENAME_REAL_TABLES:
        return f"changing the {part} in this recipe would give real tables new URNs"
    if part is NamePart.CASE and names[part].written == LOWER:
        return "it writes lower case, and lower-casing the warehouse would give real tables new URNs"
    return f"this connector has no option that would correct the {part}"


def _set_options(options: list[RecipeOption], names: Comparison, recipe: Recipe) -> str:
    if recipe.entries_reset_env and names[NamePart.ENV].real != "PROD":
        env = next(each for each in recipe.options if each.part is NamePart.ENV)
        if env not in options and any(each.reach is Reach.CONNECTION for each in options):
            options = [*options, env]
    platform = names[NamePart.PLATFORM]
    to_set, to_remove = [], []
    for option in options:
        key = option.key.format(written_platform=platform.written, real_platform=platform.real)
        if value := _value_of(option, names):
            to_set.append(f"`{key}: {value}`")
        else:
            to_remove.append(f"`{key}`")
    steps = [
        f"{verb} {' and '.join(keys)}" for verb, keys in (("set", to_set), ("remove", to_remove)) if keys
    ]
    sentences = [f"{' and '.join(steps)} {recipe.where}"]
    sentences += dict.fromkeys(f"Note that {option.caveat}" for option in options if option.caveat)
    if renamed := next((option.renames for option in options if option.renames), ""):
        sentences.append(f"This gives {renamed} new URNs, and their tags and owners stay on the old ones")
    return ". ".join(sentences)


def _value_of(option: RecipeOption, names: Comparison) -> str:
    real = names[option.part].real
    if option.part is NamePart.CASE:
        return "true" if real == LOWER else "false"
    return option.constant or (option.values or {}).get(real, real)


def _fix_by_hand(connector: str, names: Comparison, wrong: list[NamePart]) -> str:
    """For names that a person or a script has typed, and for connectors whose options are not known."""
    if wrong == [NamePart.CASE]:
        advice = "write each name in the case that the catalog has"
        is_lowered = names[NamePart.CASE].written == LOWER and connector not in _WHERE_NAMES_ARE_TYPED
        return f"{advice}. If a SQL parser lowers them, {ONLY_THE_RULE}" if is_lowered else advice
    steps = []
    for part in wrong:
        written, real = names[part]
        if part is NamePart.TABLE:
            suffix = written[len(real) :] if written.lower().startswith(real.lower()) else ""
            if not suffix.startswith(("_", "-")):
                return "name each table as the connector of its platform does"
            steps.append(f"name each table without `{suffix}`")
        elif part is not NamePart.CASE:
            steps.append(f"write the {part} `{real}`" if real else f"leave out the {part} `{written}`")
    return f"{' and '.join(steps)} {_WHERE_NAMES_ARE_TYPED.get(connector, 'in its URNs')}"
