"""Writes the records of a made-up estate as each kind of connector would, and keeps its truth."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

STAMP = {"time": 0, "actor": "urn:li:corpuser:unknown"}

# By platform: whether its names have a database before the schema, and other names that tools give it.
PLATFORMS = {
    "snowflake": (True, ["Snowflake"]),
    "redshift": (True, ["aws-redshift"]),
    "mssql": (True, ["sqlserver"]),
    "postgres": (True, ["postgresql"]),
    "bigquery": (True, ["bigquery-v2"]),
    "trino": (True, ["presto"]),
    "mariadb": (False, ["mysql"]),
    "glue": (False, ["hive", "athena"]),
    "oracle": (False, []),
    "vertica": (False, []),
}
_words = str.split
DATABASES = _words(
    "clinic fleet studio campus harbor orchard foundry airline theatre brewery museum quarry bakery garage "
    "library marina nursery pharmacy railway stadium tannery vineyard winery arcade bistro canteen dairy"
)
SCHEMAS = _words(
    "billing people assets visits supply quality planning pricing claims routes core mart payroll safety "
    "energy freight hiring leasing metering outreach parking rentals support training upkeep waste zoning"
)
TABLES = _words(
    "accounts invoices events users shifts parts trips rooms fees notes plans sites items loans bids tasks "
    "rates leases crews meters permits seats batches quotes tickets vendors"
)
COLUMNS = _words("name total status city code owner weight kind price note region opened closed rank")
STYLES = (str.lower, str.upper, str.title)


@dataclass(frozen=True)
class Table:
    """A table's name in its parts. Any but the last may be empty."""

    platform: str
    instance: str
    database: str
    schema: str
    name: str
    env: str = "PROD"
    columns: tuple = field(default=(), compare=False)

    @property
    def urn(self):
        name = ".".join(filter(None, [self.instance, self.database, self.schema, self.name]))
        return f"urn:li:dataset:(urn:li:dataPlatform:{self.platform},{name},{self.env})"


@dataclass
class MadeUpEstate:
    """`files` has the items of each pipeline, and `truth` what each wrong table or column name stands for."""

    files: dict = field(default_factory=dict)
    truth: dict = field(default_factory=dict)
    undecidable: set = field(default_factory=set)
    """Wrong names that no evidence decides: two instances fit, or a copy would look just the same."""
    mistakes: list = field(default_factory=list)
    situations: list = field(default_factory=list)
    """These two are for the message of a test that fails."""

    @property
    def items(self):
        return [item for items in self.files.values() for item in items]

    @property
    def described(self):
        return {item["entityUrn"] for item in self.items if item["aspectName"] == "datasetProperties"}


def _field(dataset, column):
    return f"urn:li:schemaField:({dataset},{column})"


class Maker:
    def __init__(self, generator, written_with):
        self.random, self.estate = generator, MadeUpEstate()
        self._written_with = written_with
        self._databases = generator.sample(DATABASES, len(DATABASES))
        self._schemas = generator.sample(SCHEMAS, len(SCHEMAS))
        self._meanings = {}
        self._pipeline = ""

    def tables(self, place, least, most, style=str.lower, avoid=()):
        free = sorted(set(TABLES) - {table.name.lower() for table in avoid})
        return [
            replace(
                place, name=style(name), columns=tuple(map(style, ["id", *self.random.sample(COLUMNS, 4)]))
            )
            for name in self.random.sample(free, self.random.randint(least, most))
        ]

    def ingest(self, tables):
        self.start(tables[0].platform)
        for table in tables:
            self._meanings[table.urn] = table.urn
            self.describe(table.urn, table.columns)
        return tables

    def place(self, platform, instance=""):
        """A schema of a new database, whose names no other part of the estate has."""
        database = self.database() if PLATFORMS.get(platform, (False,))[0] else ""
        return Table(platform, instance, database, self.schema(), "")

    def database(self):
        return self._databases.pop()

    def schema(self):
        return self._schemas.pop()

    def write(self, kind, tables, spell=None, *, spell_column=str, **options):
        """Lets a new writer name these tables as `spell` gives them, and returns its wrong names.

        A writer whose name for a table is already another table's makes no mistake.
        """
        spelled = list(map(spell or (lambda table: table), tables))
        meanings = dict(self._meanings)
        for table, wrong in zip(tables, spelled, strict=True):
            keys = wrong.urn, wrong.urn.lower()
            if any(meanings.setdefault(key, table.urn) != table.urn for key in keys):
                return self.write(kind, tables, **options) if spell else []
        self._meanings = meanings
        named = []
        for table, wrong in zip(tables, spelled, strict=True):
            columns = [table.columns[0], *self.random.sample(table.columns[1:], 2)]
            named.append((wrong.urn, list(map(spell_column, columns))))
            if wrong.urn != table.urn:
                self.estate.truth[wrong.urn] = table.urn
                for column in columns:
                    self.estate.truth[_field(wrong.urn, spell_column(column))] = _field(table.urn, column)
        kind(self, named, **options)
        return [urn for urn, _ in named if urn in self.estate.truth]

    def job(self, flow, task, inputs, outputs, tool="airflow", cluster="PROD"):
        urn = f"urn:li:dataJob:(urn:li:dataFlow:({tool},{flow},{cluster}),{task})"
        self.add(urn, "dataJobInputOutput", {"inputDatasets": inputs, "outputDatasets": outputs})

    def loads(self, named, flow=None, source=None, columns=False):
        """Fivetran: one flow fills each table from a source that was never ingested."""
        self.start("fivetran")
        flow = flow or self._pipeline
        for n, (urn, names) in enumerate(named):
            origin = (
                source(n)
                if source
                else Table("salesforce", "", "", f"org{len(self.estate.files)}", f"o{n}").urn
            )
            job = f"urn:li:dataJob:(urn:li:dataFlow:(fivetran,{flow},PROD),load_{n})"
            aspect = {"inputDatasets": [origin], "outputDatasets": [urn]}
            if columns:
                aspect["fineGrainedLineages"] = _lineage((urn, names), (origin, names))["fineGrainedLineages"]
            self.add(job, "dataJobInputOutput", aspect)

    def exports(self, named, cluster="PROD"):
        """Airflow: each task of one flow reads one table."""
        self.start("airflow")
        for n, (urn, _) in enumerate(named):
            self.job(self._pipeline, f"export_{n}", [urn], [], cluster=cluster)

    def jobs(self, named):
        """Airflow: a chain of tasks in one flow or several, perhaps with a stub for each inlet and outlet."""
        self.start("airflow")
        makes_stubs, patches, per_flow = (self.random.random() < odds for odds in (0.6, 0.3, 0.4))
        for n, ((source, _), (target, _)) in enumerate(pairwise(named)):
            flow = f"{self._pipeline}-{n // 2 if per_flow else 0}"
            job = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,{flow},PROD),step_{n})"
            if patches:
                ends = {"inputDatasetEdges": source, "outputDatasetEdges": target}
                adds = [_add(f"/{name}/{urn}", {"destinationUrn": urn}) for name, urn in ends.items()]
                self.add(job, "dataJobInputOutput", adds, "PATCH")
            else:
                self.add(job, "dataJobInputOutput", {"inputDatasets": [source], "outputDatasets": [target]})
        for urn, _ in named if makes_stubs else ():
            self.add(urn, "status", {"removed": False})

    def query_log(self, named):
        """Writes each table's upstreams on the name that it believes in."""
        self.start("sql-queries")
        for source, target in pairwise(named):
            self._patch(target, source)

    def models(self, named):
        """dbt: each model reads a table, and builds the next."""
        self.start("dbt")
        for n, (source, target) in enumerate(pairwise(named)):
            model = f"urn:li:dataset:(urn:li:dataPlatform:dbt,{self._pipeline}.model_{n},PROD)", target[1]
            self.describe(*model)
            self.add(model[0], "upstreamLineage", _lineage(model, source))
            self._patch(target, model)

    def dashboard(self, named, tool=None):
        tool = tool or self.random.choice(["looker", "tableau", "powerbi", "superset", "metabase"])
        self.start(tool)
        charts = [f"urn:li:chart:({tool},{self._pipeline}.{n})" for n in range(len(named))]
        for n, (source, chart) in enumerate(zip(named, charts, strict=True)):
            view = f"urn:li:dataset:(urn:li:dataPlatform:{tool},{self._pipeline}.view_{n},PROD)", source[1]
            self.describe(*view)
            self.add(view[0], "upstreamLineage", _lineage(view, source))
            self.add(chart, "chartInfo", _info(inputs=[{"string": view[0]}]))
        self.add(f"urn:li:dashboard:({tool},{self._pipeline})", "dashboardInfo", _info(charts=charts))

    WITH_COLUMNS = (query_log, models, dashboard)
    KINDS = (jobs, *WITH_COLUMNS)

    def _patch(self, target, source):
        adds = [_add(f"/upstreams/{source[0]}", _upstream(source[0]))]
        for down, up in zip(target[1], source[1], strict=True):
            path = f"/fineGrainedLineages/NONE/{_field(target[0], down)}/NONE/{_field(source[0], up)}"
            adds.append(_add(path, {"confidenceScore": 1.0}))
        self.add(target[0], "upstreamLineage", adds, "PATCH")

    def describe(self, urn, columns, **properties):
        text = {"type": {"com.linkedin.schema.StringType": {}}}
        schema = {
            "schemaName": "table",
            "platform": urn.removeprefix("urn:li:dataset:(").partition(",")[0],
            "version": 0,
            "hash": "",
            "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
            "fields": [{"fieldPath": name, "type": text, "nativeDataType": "text"} for name in columns],
        }
        self.add(urn, "datasetProperties", {"customProperties": properties})
        self.add(urn, "schemaMetadata", schema)

    def start(self, source):
        self._source, self._pipeline = source, f"{source}-{len(self.estate.files) + 1}"
        self.estate.files[self._pipeline] = []

    def add(self, urn, name, aspect, change_type="UPSERT"):
        written = {
            "runId": f"{self._source}-2025_03_01-02_00_00-{len(self.estate.files)}",
            "pipelineName": self._pipeline,
        }
        item = {
            "entityType": urn.split(":")[2],
            "entityUrn": urn,
            "changeType": change_type,
            "aspectName": name,
        }
        self.estate.files[self._pipeline].append(
            {
                **item,
                "aspect": {"json": aspect},
                "systemMetadata": {key: written[key] for key in self._written_with},
            }
        )


def _add(path, value):
    return {"op": "add", "path": path, "value": value}


def _upstream(urn):
    return {"auditStamp": STAMP, "dataset": urn, "type": "TRANSFORMED"}


def _lineage(target, source):
    columns = [
        {
            "upstreamType": "FIELD_SET",
            "upstreams": [_field(source[0], up)],
            "downstreamType": "FIELD",
            "downstreams": [_field(target[0], down)],
            "confidenceScore": 1.0,
        }
        for down, up in zip(target[1], source[1], strict=True)
    ]
    return {"upstreams": [_upstream(source[0])], "fineGrainedLineages": columns}


def _info(**members):
    return {
        "title": "",
        "description": "",
        "lastModified": {"created": STAMP, "lastModified": STAMP},
        **members,
    }


def copy_of(urn):
    """The lineage that a connector writes on a view of this table."""
    return {"upstreams": [{**_upstream(urn), "type": "COPY"}]}
