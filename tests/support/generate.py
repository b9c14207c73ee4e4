"""Seeded catalogs and lineage over few names, so that casings collide often."""

from tests.support.metadata import CHART, JOB, STAMP, VIEW, col, ds, fine, upstream

NAMES = ("db.s.t", "db.s.u", "inst.db.straße", "b/é%2Cx")
COLUMNS = ("id", "amount", "größe")
PLATFORMS = ("snowflake", "mysql")
MALFORMED = ("", "junk", "urn:li:dataset:(broken", "urn:li:dataset:(urn:li:dataPlatform:mysql,a,b,PROD)", JOB)


def recase(rng, text):
    return rng.choice([str.lower, str.upper, str.title, str.swapcase])(text).replace("%2c", "%2C")


def dataset(rng):
    return ds(f"{rng.choice(PLATFORMS)}:{recase(rng, rng.choice(NAMES))}", rng.choice(["PROD"] * 4 + ["DEV"]))


def catalog(rng, *, tricky=False):
    """URNs with their columns. With `tricky`, columns collide and nest too."""
    datasets = {}
    for _ in range(rng.randrange(16)):
        names = rng.choices((*COLUMNS, "s.inner"), k=5) if tricky else COLUMNS
        notation = rng.choice(["{}", "[version=2.0].[type=string].{}"])
        datasets[dataset(rng)] = [notation.format(recase(rng, name)) for name in names] * (rng.random() < 0.7)
    return datasets


def aspect(rng, *, tricky=False):
    """An entity, an aspect's name and the aspect. With `tricky`, also what DataHub's processor differs on."""

    def table():
        return rng.choice(MALFORMED) if rng.random() < 0.1 else dataset(rng)

    def column():
        path = recase(rng, rng.choice(COLUMNS + ("s.inner", "absent") * tricky))
        if tricky and rng.random() < 0.3:
            path = f"[version=2.0].[type=string].{path}"
        return rng.choice([*MALFORMED, col(CHART, path)]) if rng.random() < 0.1 else col(dataset(rng), path)

    def some(make):
        return [make() for _ in range(rng.randrange(5))]

    def stamp():
        return (
            {"matchType": rng.choice(["EXACT", "UNRESOLVED"] + ["NORMALIZED"] * tricky)}
            if rng.random() < 0.2
            else {}
        )

    def edges():
        return some(lambda: {"destinationUrn": table(), "properties": {"n": str(rng.random())}})

    columns = some(lambda: fine(*some(column), to=column(), query=f"urn:li:query:{rng.random()}", **stamp()))
    titled = {
        "title": "t",
        "description": dataset(rng),
        "lastModified": {"created": STAMP, "lastModified": STAMP},
    }
    job = {"inputDatasets": some(table), "inputDatasetEdges": edges(), "outputDatasets": some(table)}
    choices = [
        (
            dataset(rng) if tricky else VIEW,
            "upstreamLineage",
            {"upstreams": some(lambda: upstream(table(), **stamp())), "fineGrainedLineages": columns},
        ),
        (
            JOB,
            "dataJobInputOutput",
            {**job, "inputDatasetFields": some(column) * tricky, "fineGrainedLineages": columns},
        ),
        (CHART, "chartInfo", {**titled, "inputs": some(lambda: {"string": table()}), "inputEdges": edges()}),
        (
            "urn:li:dashboard:(looker,1)",
            "dashboardInfo",
            {**titled, "datasets": some(table), "datasetEdges": edges()},
        ),
    ]
    return rng.choice(choices)
