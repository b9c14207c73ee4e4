import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamheal.names.assets import ASSET_TYPES, infer_type
from streamheal.names.places import PATH_PLATFORMS, locate, normal_key
from streamheal.names.qualified import normalize
from streamheal.names.urns import DatasetUrn

FILES = "https://myaccount.file.core.windows.net"
FOLDER = f"{FILES}/myshare/folderA/folderB/"
GROUP = "/subscriptions/01234567-abcd-9876-0000-ba9876543210/resourceGroups"

# The examples of Microsoft Purview's page on asset normalization.
EXAMPLES = [
    (
        "https://myAccount.file.core.windows.net//myshare/folderA/folderB/my-file.parquet",
        f"{FOLDER}my-file.parquet",
    ),
    (f"{FILES}/myshare/{{folderA}}/folder{{B/", f"{FILES}/myshare/%7BfolderA%7D/folder%7BB/"),
    (f"{FILES}/myshare/ folder A/folderB /", f"{FILES}/myshare/folder A/folderB/"),
    ("https://myaccount .file. core.win dows. net/myshare/folderA/folderB/", FOLDER),
    (
        "mssql://foo.database.windows.net/[bar]/dbo/[foo bar]",
        "mssql://foo.database.windows.net/bar/dbo/foo%20bar",
    ),
    ("HTTPS://myaccount.file.core.windows.net/myshare/folderA/folderB/", FOLDER),
    ("https://myAccount.file.Core.Windows.net/myshare/folderA/folderB/", FOLDER),
    ("https://myAccount.file.core.windows.net/myshare/folderA/data.TXT", f"{FILES}/myshare/folderA/data.txt"),
    ("https://myAccount.file.core.windows.net//myshare/folderA////folderB/", FOLDER),
    (
        f"{GROUP}/fooBar/providers/Microsoft.DataFactory/factories/fooFactory/pipelines/barPipeline"
        "/activities/barFoo",
        f"{GROUP}/foobar/providers/microsoft.datafactory/factories/foofactory/pipelines/barpipeline"
        "/activities/barfoo",
    ),
    (
        "https://mystore.azuredatalakestore.net/folderA/folderB/abc.csv",
        "adl://mystore.azuredatalakestore.net/folderA/folderB/abc.csv",
    ),
    ("https://myaccount.core.windows.net/", "https://myaccount.core.windows.net"),
]


@pytest.mark.parametrize(("before", "after"), EXAMPLES)
def test_each_documented_example_from_the_library_and_the_command(before, after, streamheal):
    assert normalize(before) == normalize(after) == after
    result = streamheal("normalize", before)
    assert (result.exit_code, result.output) == (0, f"{after}\n")


GEN1 = {"azure_datalake_gen1", "azure_datalake_gen1_account"}
UPPER = {"azure_blob_container", "azure_blob_service", "azure_storage_account", "azure_datalake_gen1_account"}
UPPER |= {"azure_datalake_gen2_service", "azure_datalake_gen2_filesystem"}
STORES = {"azure_blob", "azure_files", "azure_datalake_gen2", "amazon_s3"} | GEN1 | UPPER
SQL = {"azure_sql_database", "azure_sql_managed_instance", "azure_sql_pool"}
HOSTED = STORES | SQL | {"azure_cosmos_db", "azure_cognitive_search", "azure_data_explorer"}


@pytest.mark.parametrize(
    ("before", "after", "types"),
    [
        ("x://h/{1}", "x://h/%7B1%7D", set(ASSET_TYPES)),
        ("x://h/ a b /c", "x://h/a b/c", HOSTED | {"azure_data_factory", "azure_data_share"}),
        ("x://h .h/a", "x://h.h/a", HOSTED | {"azure_data_share"}),
        ("x://h/[a b]/c d", "x://h/a%20b/c d", SQL),
        ("X://h/a", "x://h/a", HOSTED),
        ("x://H/a", "x://h/a", HOSTED),
        ("x://h/a.B/c.D", "x://h/a.B/c.d", STORES),
        ("x:///h//a", "x://h/a", HOSTED | {"azure_data_factory", "azure_data_share"}),
        ("/A/b", "/a/b", {"azure_data_factory"}),
        ("https://h/a", "adl://h/a", GEN1),
        ("x://h/a/", "x://h/a", UPPER),
    ],
)
def test_each_rule_applies_to_its_types_and_no_other(before, after, types):
    assert {each for each in ASSET_TYPES if normalize(before, each) == after} == types
    unchanged = {each for each in ASSET_TYPES if normalize(before, each) == before}
    assert unchanged >= set(ASSET_TYPES) - types - {"azure_data_factory"}


NAMES = {
    "https://a.blob.core.windows.net/": "azure_blob_service",
    "https://a.blob.core.windows.net//c/": "azure_blob_container",
    "wasbs://c@a.blob.core.chinacloudapi.cn/f/": "azure_blob",
    "https://a.core.windows.net": "azure_storage_account",
    "https://a.file.core.windows.net/": "azure_files",
    "https://a.dfs.core.windows.net": "azure_datalake_gen2_service",
    "abfss://c@a.dfs.core.windows.net/": "azure_datalake_gen2_filesystem",
    "https://a.dfs.core.windows.net/c/f": "azure_datalake_gen2",
    "adl://a.azuredatalakestore.net/": "azure_datalake_gen1_account",
    "adl://a.azuredatalakestore.net/f": "azure_datalake_gen1",
    "mssql://a.database.windows.net:1433/d": "azure_sql_database",
    "mssql://a.1f2e.database.windows.net/d": "azure_sql_managed_instance",
    "mssql://a.sql.azuresynapse.net/d": "azure_sql_pool",
    "https://a.documents.azure.com/dbs/d": "azure_cosmos_db",
    "https://a.search.windows.net/indexes/i": "azure_cognitive_search",
    "https://a.westus.kusto.windows.net/d": "azure_data_explorer",
    f"{GROUP}/g/providers/Microsoft.DataFactory/factories/f": "azure_data_factory",
    f"{GROUP}/g/providers/Microsoft.DataShare/accounts/a": "azure_data_share",
    "S3A://b/k": "amazon_s3",
    "https://b.s3.us-east-1.amazonaws.com/k": "amazon_s3",
    "https://a.blob.core.windows.net.example.com/c": "other",
    "db.schema.table": "other",
}


def test_each_type_is_inferred_from_a_name():
    assert {name: infer_type(name) for name in NAMES} == NAMES
    assert set(NAMES.values()) == set(ASSET_TYPES)


PIECES = ["/", "//", " ", "[", "]", "{", "}", ".", "A", "b", ".TXT", "%7B", "%", ":", "@", "://", "É", "%20"]
noise = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
names = st.builds(
    lambda name, at, inside, after: name[:at] + inside + name[at:] + after,
    st.sampled_from([*NAMES, "", "gs://b", "b/t"]),
    st.integers(0, 60),
    st.just("") | noise,
    noise,
)


@settings(max_examples=400)
@given(names, st.sampled_from([None] * len(ASSET_TYPES) + list(ASSET_TYPES)))
def test_normalizing_twice_equals_normalizing_once(name, asset_type):
    once = normalize(name, asset_type)
    assert normalize(once, asset_type) == once


@settings(max_examples=300)
@given(names.filter(bool), st.sampled_from([*PATH_PLATFORMS, "mssql", "kafka"]))
def test_the_index_files_a_name_under_the_key_that_a_reference_looks_for(name, platform):
    urn = DatasetUrn(platform, name, "PROD")
    assert (normal_key(urn.key) or urn.key) == urn._replace(name=locate(platform, name).name).key


def test_the_type_can_be_given(streamheal):
    assert streamheal("normalize", "b// k/f.CSV").output == "b// k/f.CSV\n"
    assert streamheal("normalize", "b// k/f.CSV", "--type", "amazon_s3").output == "b/k/f.csv\n"
    with pytest.raises(ValueError, match="unknown asset type 's4'"):
        normalize("b", "s4")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" "], "1 to 8192"),
        (["a" * 9000], "1 to 8192"),
        (["a\nb"], "control"),
        (["a", "--type", "s4"], "amazon_s3"),
    ],
)
def test_bad_usage_is_refused(arguments, message, streamheal):
    result = streamheal("normalize", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_command_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "streamheal", "normalize", "S3://B/k"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == "s3://b/k\n"
    assert not {"pydantic", "datahub", "re2", "confluent_kafka"} & set(result.stderr.split())
