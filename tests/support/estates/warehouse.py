"""One warehouse with its decoys, and writers that each make up to two everyday mistakes in its names."""

from dataclasses import replace
from functools import partial, reduce

from tests.support.estates.maker import PLATFORMS, STYLES, Maker, Table


def _each_part(table, spell):
    return replace(table, **{part: spell(getattr(table, part)) for part in ("database", "schema", "name")})


# By name: whether a table can be named wrongly in this way, and the wrong name.
MISTAKES = {
    "lower case": (lambda t: not t.name.islower(), lambda t: _each_part(t, str.lower)),
    "upper case": (lambda t: not t.name.isupper(), lambda t: _each_part(t, str.upper)),
    "no instance": (lambda t: t.instance, lambda t: replace(t, instance="")),
    "extra instance": (lambda t: not t.instance, lambda t: replace(t, instance="main-cluster")),
    "wrong instance": (lambda t: t.instance, lambda t: replace(t, instance="warehouse")),
    "no database": (lambda t: t.database, lambda t: replace(t, database="")),
    "no schema": (lambda t: t.database, lambda t: replace(t, schema="")),
    "extra catalog": (lambda t: not t.database, lambda t: replace(t, database="datacatalog")),
    "doubled database": (lambda t: not t.instance, lambda t: replace(t, instance=t.database or t.schema)),
    "punctuation": (lambda t: "_" in t.instance, lambda t: replace(t, instance=t.instance.replace("_", "-"))),
    "environment": (lambda t: True, lambda t: replace(t, env="DEV")),
    "alias": (
        lambda t: PLATFORMS[t.platform][1],
        lambda t: replace(t, platform=PLATFORMS[t.platform][1][-1]),
    ),
    "suffix": (lambda t: True, lambda t: replace(t, name=f"{t.name}__dbt_tmp")),
    "quotes": (lambda t: True, lambda t: _each_part(t, lambda part: part and f'"{part}"')),
}
COPY_LIKE = {"environment", "extra instance", "wrong instance", "extra catalog"}
"""Without columns, these look just like a copy that was never ingested. So does another engine."""


def warehouse(maker, platform):
    random, style = maker.random, maker.random.choice(STYLES)
    has_twin, has_copy = random.random() < 0.3, random.random() < 0.4
    instance = "east-1" if has_twin else random.choice(["", "", "corp_dw", "prod"])
    place = Table(platform, instance, style(maker.database()) if PLATFORMS[platform][0] else "", "", "")
    schemas = [replace(place, schema=style(maker.schema())) for _ in range(random.randint(2, 3))]
    tables = maker.ingest([table for schema in schemas for table in maker.tables(schema, 4, 8, style)])
    twins_differ = has_twin and random.random() < 0.6
    if has_twin:
        _twin_instance(maker, tables, "_w" if twins_differ else "")
    if has_copy:
        _sandbox(maker, tables)
    # Tables of a schema that was never ingested. A few have the name of a real table.
    lost = maker.tables(replace(place, schema=style(maker.schema())), 5, 7, style, avoid=tables)
    lost[:2] = [replace(t, schema=lost[0].schema) for t in random.sample(tables, random.randint(1, 2))]
    maker.write(random.choice(Maker.KINDS), [*lost, *random.sample(tables, 2)])
    _replicate(maker, tables)
    for _ in range(random.randint(3, 5)):
        mistakes = _choose_mistakes(random, tables[0], has_copy)
        used = random.sample(tables, random.randint(3, 8)) + (lost if random.random() < 0.25 else [])
        if "no schema" in mistakes:  # only a connection's default schema goes without saying
            used = [table for table in tables if table.schema == used[0].schema]
        kind = random.choice(Maker.KINDS)
        column = str.lower if "lower case" in mistakes else str.upper if "upper case" in mistakes else str
        spell = partial(reduce, lambda table, name: MISTAKES[name][1](table), mistakes)
        names = maker.write(kind, sorted(used, key=[*tables, *lost].index), spell, spell_column=column)
        maker.estate.mistakes.append(mistakes)
        has_columns = kind in Maker.WITH_COLUMNS
        is_a_tie = has_twin and {"no instance", "wrong instance"} & {*mistakes}
        could_be_a_copy = COPY_LIKE & {*mistakes} or (
            "alias" in mistakes and platform in ("trino", "mariadb")
        )
        if (is_a_tie and not (twins_differ and has_columns)) or (could_be_a_copy and not has_columns):
            maker.estate.undecidable.update(names)


def _choose_mistakes(random, table, has_copy):
    possible = [name for name, (applies, _) in MISTAKES.items() if applies(table)]
    possible = [name for name in possible if name != "environment" or not has_copy]
    chosen = set(random.sample(possible, random.choice([0, 1, 1, 1, 2, 2])))
    if "no database" in chosen:
        chosen -= {"no schema", "doubled database"}
    return [name for name in MISTAKES if name in chosen]


def _twin_instance(maker, tables, column_suffix):
    twins = [
        replace(
            t, instance="west-1", columns=(t.columns[0], *(each + column_suffix for each in t.columns[1:]))
        )
        for t in tables
    ]
    maker.write(maker.random.choice(Maker.KINDS), maker.ingest(twins))


def _sandbox(maker, tables):
    """A real DEV copy of some tables, and a writer that rightly names those and some that it lacks."""
    copies = [replace(table, env="DEV") for table in tables]
    maker.ingest(copies[:3])
    maker.write(maker.random.choice(Maker.KINDS), copies[: maker.random.randint(3, 7)])


def _replicate(maker, tables):
    """Topics, or tables on another platform, that are named after the tables they are filled from."""
    random = maker.random
    maker.start("kafka-connect")
    platform, flow = random.choice(["kafka", "kafka", "clickhouse"]), f"copy-{len(maker.estate.files)}"
    is_ingested, reads_source = random.random() < 0.3, random.random() < 0.5
    for n, table in enumerate(random.sample(tables, 4)):
        copy = replace(table, platform=platform, instance="").urn
        if is_ingested:
            maker.describe(copy, table.columns)
        else:
            maker.add(copy, "status", {"removed": False})
        maker.job(flow, f"copy_{n}", [table.urn] * reads_source, [copy], "kafka-connect")
