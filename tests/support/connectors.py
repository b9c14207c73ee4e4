"""Builds lineage URNs with the configuration classes and the name-building code of DataHub's connectors.

Each function takes a recipe and a table as the tool knows it. It returns the URN that the connector writes
for that table. It also returns what the recipe decides of the URNs of the connector's own entities: one such
URN, or the environment that goes into all of them.

The connectors' drivers are not installed, and placeholders stand in for them. No placeholder is ever asked
for a name. Call these functions only in a process of their own, since the placeholders stay.
"""

import importlib
import importlib.machinery
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

DRIVERS = {
    *("boto3", "botocore", "git", "google", "jpype", "lark", "liquid", "lkml", "looker_sdk", "msal"),
    *("smart_open", "snowflake", "sqlalchemy", "sqlparse", "tableauserverclient", "trino", "websocket"),
    *("databricks", "py_mini_racer", "sqlalchemy_bigquery", "deepmerge"),
    *("defusedxml", "OpenSSL", "greenlet"),
}


class _Driver(MagicMock):
    """A module whose capitalised members are classes, so that a connector can derive from them."""

    def __getattr__(self, name):
        if name[0].isupper() and name not in self.__dict__:
            bases = (Exception,) if name.endswith(("Error", "Exception")) else ()
            self.__dict__[name] = _Class(name, bases, {"__init__": lambda *_, **__: None})
        return self.__dict__[name] if name in self.__dict__ else super().__getattr__(name)


class _Class(type):
    def __iter__(cls):
        return iter(())

    def __getattr__(cls, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return MagicMock()

    def __add__(cls, other):
        return cls


class _Drivers:
    """Finds the drivers that no other finder has."""

    def find_spec(self, name, path=None, target=None):
        is_driver = name.partition(".")[0] in DRIVERS
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_driver else None

    def create_module(self, spec):
        return _Driver(__name__=spec.name, __spec__=spec, __path__=[], __version__="99")

    def exec_module(self, module):
        pass


def _source(name):
    if not any(isinstance(each, _Drivers) for each in sys.meta_path):
        sys.meta_path.append(_Drivers())
    return importlib.import_module(f"datahub.ingestion.source.{name}")


def _without_connecting(source_class, **members):
    source = object.__new__(source_class)
    source.__dict__.update(report=MagicMock(), reporter=MagicMock(), **members)
    return source


def _dotted(table):
    return ".".join(filter(None, (table.database, table.schema, table.name)))


def _parsed(table, **defaults):
    from datahub.sql_parsing.sqlglot_lineage import create_lineage_sql_parsed_result

    return create_lineage_sql_parsed_result(f"SELECT a FROM {_dotted(table)}", **defaults).in_tables[0]


def _dbt_urns(config, node):
    node.convert_urns_to_lowercase = config.convert_urns_to_lowercase
    target = node.get_urn(config.target_platform, config.env, config.target_platform_instance)
    return target, node.get_urn("dbt", config.env, config.platform_instance)


def _dbt_node(table, include_database_name):
    node = {
        "name": table.name,
        "database": table.database,
        "schema": table.schema,
        "resource_type": "model",
        "description": "",
        "original_file_path": "t.sql",
        "config": {},
        "depends_on": {"nodes": []},
    }
    return _source("dbt.dbt_core").extract_dbt_entities(
        {"model.p.t": node},
        None,
        [],
        table.platform,
        False,
        "dbt:",
        False,
        include_database_name,
        MagicMock(),
    )[0]


def dbt(recipe, table):
    config = _source("dbt.dbt_core").DBTCoreConfig(
        **{"manifest_path": "manifest.json", "target_platform": table.platform, **recipe}
    )
    return _dbt_urns(config, _dbt_node(table, config.include_database_name))


def dbt_cloud(recipe, table):
    account = {"token": "t", "account_id": 1, "project_id": 1, "job_id": 1, "target_platform": table.platform}
    return _dbt_urns(_source("dbt.dbt_cloud").DBTCloudConfig(**account | recipe), _dbt_node(table, True))


def sql_queries(recipe, table):
    given = {"query_file": "queries.json", "platform": table.platform, **recipe}
    config = _source("sql_queries").SqlQueriesSourceConfig(**given)
    names = ("default_db", "default_schema", "platform", "platform_instance", "env")
    return _parsed(table, **{name: getattr(config, name) for name in names}), None


def lookml(recipe, table):
    entry = {"platform": table.platform, "default_db": "other", "default_schema": "other"}
    entry |= recipe.get("connection_to_platform_map", {}).get("key", {})
    connection = _source("looker.looker_config").LookerConnectionDefinition(**entry)
    views = _source("looker.view_upstream")
    name = {
        "sql_table_name": lambda: _dotted(table),
        "datahub_transformed_sql_table_name": lambda: _dotted(table),
    }
    context = MagicMock(view_connection=connection, **name)
    view = views.RegularViewUpstream(context, MagicMock(), MagicMock(env="PROD"), MagicMock(), MagicMock())
    return view.get_upstream_dataset_urn()[0], None


def tableau(recipe, table):
    config = _source("tableau.tableau").TableauConfig(connect_uri="https://tableau.invalid", **recipe)
    given = {"id": "1", "name": table.name, "schema": table.schema, "connectionType": table.platform}
    reference = _source("tableau.tableau_common").TableauUpstreamReference.create(
        {**given, "database": {"name": table.database or None, "id": "key"}}, config.default_schema_map
    )
    urn = reference.make_dataset_urn(
        config.env,
        config.platform_instance_map,
        config.lineage_overrides,
        database_id_to_platform_instance_map=config.database_id_to_platform_instance_map,
    )
    return urn, config.env


def powerbi(recipe, table):
    module = _source("powerbi.config")
    config = module.PowerBiDashboardSourceConfig(tenant_id="t", client_id="c", client_secret="s", **recipe)
    resolver = _source("powerbi.dataplatform_instance_resolver").create_dataplatform_instance_resolver(config)
    platform = module.DataPlatformPair(table.platform, table.platform)
    make_urn = _source("powerbi.m_query.pattern_handler").make_urn
    return make_urn(config, resolver, platform, "key", _dotted(table)), config.env


def metabase(recipe, table):
    module = _source("metabase.source")
    config = module.MetabaseConfig(connect_uri="https://metabase.invalid", api_key="k", **recipe)
    details = SimpleNamespace(get_database_name=lambda engine: table.database or None, schema_=None)
    database = SimpleNamespace(id="key", engine=table.platform, details=details)
    source = _without_connecting(module.MetabaseSource, config=config, _fetch=lambda *_, **__: database)
    return source._build_dataset_urn(
        source.get_datasource_from_id("key"), table.schema, table.name
    ), config.env


def superset(recipe, table, config_class=None):
    module = _source("superset")
    config = (config_class or module.SupersetConfig)(connect_uri="https://superset.invalid", **recipe)
    source = _without_connecting(module.SupersetSource, config=config)
    database = {"id": 1, "database_name": table.database}
    answer = {"result": {"schema": table.schema, "table_name": table.name, "database": database}}
    return source.get_datasource_urn_from_id(answer, table.platform), config.env


def preset(recipe, table):
    return superset({"api_key": "k", "api_secret": "s", **recipe}, table, _source("preset").PresetConfig)


def sigma(recipe, table):
    module = _source("sigma.sigma")
    config = module.SigmaSourceConfig(client_id="c", client_secret="s", **recipe)
    record = SimpleNamespace(is_mappable=True, datahub_platform=table.platform, default_database=None)
    source = _without_connecting(
        module.SigmaSource,
        config=config,
        connection_registry={"key": record},
        _missing_default_db_warned=set(),
        _no_platform_map_conn_ids=set(),
        _warned_unvalidated_platforms=set(),
    )
    database = table.database or source._default_database_for_connection("key", path=[])
    reference = module._WarehouseTableRef("key", database, table.schema, table.name)
    return source._warehouse_ref_to_urn(reference), config.env


def grafana(recipe, table):
    entry = {"platform": table.platform} | recipe.get("connection_to_platform_map", {}).get("key", {})
    connection = _source("grafana.grafana_config").PlatformConnectionConfig(**entry)
    module = _source("grafana.lineage")
    parse = module.create_lineage_sql_parsed_result
    with patch.object(module, parse.__name__, lambda **given: parse(**{**given, "graph": None})):
        extractor = _without_connecting(module.LineageExtractor, graph=True)
        return extractor._parse_sql(f"SELECT a FROM {_dotted(table)}", connection).in_tables[0], None


def qlik_sense(recipe, table):
    module = _source("qlik_sense.qlik_sense")
    config = module.QlikSourceConfig(tenant_hostname="qlik.invalid", api_key="k", **recipe)
    given = SimpleNamespace(
        type=module.BoxType.BLACKBOX,
        dataconnectorName="key",
        dataconnectorPlatform=table.platform,
        selectStatement=f"SELECT a FROM {_dotted(table)}",
        datasetSchema=[],
    )
    source = _without_connecting(module.QlikSenseSource, config=config)
    own = "urn:li:dataset:(urn:li:dataPlatform:qlik-sense,t,PROD)"
    return source._gen_app_table_upstream_lineage(own, given).metadata.aspect.upstreams[0].dataset, config.env


def kafka_connect(recipe, table):
    common, module = _source("kafka_connect.common"), _source("kafka_connect.kafka_connect")
    config = common.KafkaConnectSourceConfig(connect_uri="https://connect.invalid", **recipe)
    instance = common.get_platform_instance(config, "key", table.platform)
    source = _without_connecting(module.KafkaConnectSource, config=config)
    return source.make_lineage_dataset_urn(table.platform, _dotted(table), instance), config.env


def fivetran(recipe, table):
    """Fivetran reports no database, so the recipe's entry has the one that the tool knows."""
    module = _source("fivetran.fivetran")
    assert recipe.keys() <= module.FivetranSourceConfig.model_fields.keys()
    member = "destination_to_platform_instance" if table.is_output else "sources_to_platform_instance"
    has_both = table.database and table.schema
    entry = {"platform": table.platform, "database": table.database if has_both else None}
    details = module.PlatformDetail(**entry | recipe.get(member, {}).get("key", {}))
    name = f"{table.schema or table.database}.{table.name}"
    if table.is_output:
        return str(module.FivetranSource.build_destination_urn(name, details)), None
    source = _without_connecting(module.FivetranSource, gsheets_handler=MagicMock(applies_to=lambda _: False))
    return str(
        source._build_input_dataset_urn(MagicMock(), SimpleNamespace(source_table=name), details)
    ), None


def airbyte(recipe, table):
    module = _source("airbyte.source")
    config = module.AirbyteSourceConfig(host_port="https://airbyte.invalid", **recipe)
    with patch.object(module, "create_airbyte_client"):
        source = module.AirbyteSource(config, module.PipelineContext("run"))
    known = {"get_database": table.database, "get_schema": table.schema, "name": table.platform}
    known |= {"source_definition_id": "", "destination_definition_id": ""}
    ends = SimpleNamespace(
        source=MagicMock(source_id="key", source_type=table.platform, get_schema_for_table=lambda _: None),
        destination=MagicMock(destination_id="key", destination_type=table.platform),
        connection=MagicMock(get_prefix="", get_namespace_definition="destination"),
    )
    for end in (ends.source, ends.destination):
        end.configure_mock(**known, schema_is_guess=False)
    details = config.sources_to_platform_instance.get("key", module.PlatformDetail())
    schema = source._resolve_source_schema(None, ends.source, details, table.name).name
    urns = source._create_dataset_urns(
        ends,
        MagicMock(get_destination_namespace=lambda: None),
        SimpleNamespace(namespace=schema, stream_name=table.name),
    )
    return urns.destination_urn if table.is_output else urns.source_urn, None


def trino(recipe, table):
    """Trino shows no database of the system behind a catalog, so the recipe's entry has that."""
    module = _source("sql.trino")
    entry = {"connector_database": table.database} if table.database and table.schema else {}
    entry |= recipe.get("catalog_to_connector_details", {}).get("key", {})
    config = module.TrinoConfig(
        host_port="trino.invalid", database="key", catalog_to_connector_details={"key": entry}
    )
    name = {"postgres": "postgresql", "snowflake": "snowflake_jdbc"}.get(table.platform, table.platform)
    with patch.object(module, "get_catalog_connector_name", lambda *_: name):
        source = _without_connecting(module.TrinoSource, config=config)
        return source._get_source_dataset_urn(
            "key.s.t", MagicMock(), table.schema or table.database, table.name
        ), None


def hive(recipe, table):
    module = _source("sql.hive.storage_lineage")
    lineage = module.HiveStorageLineage(module.HiveStorageLineageConfigMixin(**recipe), "PROD")
    return lineage._make_storage_dataset_urn(module.StoragePlatform.S3, f"{table.database}/{table.name}")[
        0
    ], None


def urns_of(connector, recipe, table):
    name = {"looker": "lookml"}.get(connector, connector.replace("-", "_"))
    return globals()[name](recipe, table)
