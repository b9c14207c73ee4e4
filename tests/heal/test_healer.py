import pytest
from datahub.metadata.schema_classes import ASPECT_NAME_MAP

from streamheal.errors import UnreadableError
from streamheal.heal.origins import provenance_of
from streamheal.heal.restoring import restore
from streamheal.lineage.locations import LOCATIONS, RELATED
from tests.support.metadata import (
    CHART,
    JOB,
    STAMP,
    VIEW,
    col,
    ds,
    fine,
    healer_of,
    lineage,
    upstream,
    upstreams_of,
)

REAL, MISCASED = ds("snowflake:DB.T"), ds("snowflake:db.t")
CATALOG = {REAL: ["A"]}


def edges(urn):
    return [{"destinationUrn": urn, "sourceUrn": MISCASED}]


def every_aspect(table, column):
    return {
        "upstreamLineage": lineage(table, columns=[column]),
        "dataJobInputOutput": {
            "inputDatasets": [table],
            "inputDatasetEdges": edges(table),
            "inputDatasetFields": [column],
            "fineGrainedLineages": [fine(column, to=col(MISCASED, "a"))],
            "outputDatasets": [MISCASED],
            "outputDatasetEdges": edges(MISCASED),
            "outputDatasetFields": [col(MISCASED, "a")],
        },
        "chartInfo": {"inputs": [{"string": table}], "inputEdges": edges(table)},
        "dashboardInfo": {"datasets": [table], "datasetEdges": edges(table)},
        "inputFields": {"fields": [{"schemaFieldUrn": column, "schemaField": {"fieldPath": "a"}}]},
        "dataProcessInstanceInput": {"inputs": [table], "inputEdges": edges(table)},
        "dataProcessInstanceOutput": {"outputs": [MISCASED]},
        "mlFeatureProperties": {"sources": [table]},
        "mlPrimaryKeyProperties": {"sources": [table]},
        "metricUpstreams": {"datasetUpstreams": edges(table), "fieldUpstreams": edges(column)},
        "dataProcessInfo": {"inputs": [table], "outputs": [MISCASED]},
        "apiSignature": {"inputDatasetEdges": edges(table), "outputDatasetEdges": edges(MISCASED)},
        "applicationLineage": {"inputEdges": edges(table), "outputEdges": edges(MISCASED)},
        "repositoryLineage": {"inputEdges": edges(table), "outputEdges": edges(MISCASED)},
    }


@pytest.mark.parametrize("name", [name for name in LOCATIONS if name not in RELATED])
def test_each_aspect_has_its_upstream_side_healed_and_no_other(name):
    given = every_aspect(MISCASED, col(MISCASED, "a"))[name]
    healed = healer_of(CATALOG, stamp_match_type=False).heal(VIEW, name, given)
    assert healed.aspect == every_aspect(REAL, col(REAL, "A"))[name]


@pytest.mark.parametrize("name", LOCATIONS)
def test_each_location_is_a_field_of_datahubs_model(name):
    fields = ASPECT_NAME_MAP[name].RECORD_SCHEMA.fields_dict
    assert {each.path.partition(".")[0] for each in LOCATIONS[name]} <= fields.keys()


def heal(aspect, entity=VIEW, **settings):
    return healer_of(CATALOG, **settings).heal(entity, "upstreamLineage", aspect)


def test_of_two_references_to_one_dataset_the_exact_entry_stays():
    miscased, exact = upstream(MISCASED, created={**STAMP, "time": 1}), upstream(REAL, created=STAMP)
    healed = heal({"upstreams": [miscased, exact]})
    assert healed.aspect["upstreams"] == [{**exact, "matchType": "EXACT"}]
    assert [rewrite.merged for rewrite in healed.rewrites] == [miscased]


def test_of_two_miscased_references_to_one_dataset_the_first_stays():
    healed = heal({"upstreams": [upstream(MISCASED, created=STAMP), upstream(ds("snowflake:Db.T"))]})
    assert healed.aspect["upstreams"] == [upstream(REAL, created=STAMP, matchType="NORMALIZED")]


ENTRIES = [
    (name, each)
    for name, row in LOCATIONS.items()
    for each in row
    if each.member not in (None, "string") and not each.entities
]


@pytest.mark.parametrize(("name", "location"), ENTRIES, ids=lambda each: getattr(each, "name", each))
@pytest.mark.parametrize("spellings", ["aa", "ab", "aA", "Aab", "abab", "aaa"])
def test_entries_that_share_a_urn_and_differ_all_stay_and_all_go_back(name, location, spellings):
    tables = {"a": MISCASED, "b": ds("snowflake:Db.T"), "A": REAL}
    urns = [col(tables[each], "A") if location.columns else tables[each] for each in spellings]
    given = {
        location.name: [{location.member: urn, "properties": {"n": str(n)}} for n, urn in enumerate(urns)]
    }
    healed = healer_of(CATALOG, downstream=True, related=True, stamp_match_type=False).heal(
        CHART, name, given
    )

    real = col(REAL, "A") if location.columns else REAL
    assert healed.aspect[location.name] == [
        {**entry, location.member: real} for entry in given[location.name]
    ]
    assert restore(name, healed.aspect, provenance_of(name, given, healed)) == given


def test_two_columns_of_a_chart_from_one_field_both_stay_and_only_a_repeat_goes():
    def fields(urn, *names):
        return {"fields": [{"schemaFieldUrn": urn, "schemaField": {"fieldPath": name}} for name in names]}

    given = fields(col(MISCASED, "a"), "Gross", "Net", "Gross")
    healed = healer_of(CATALOG).heal(CHART, "inputFields", given)
    assert healed.aspect == fields(col(REAL, "A"), "Gross", "Net")
    restored = restore("inputFields", healed.aspect, provenance_of("inputFields", given, healed))
    assert restored == fields(col(MISCASED, "a"), "Gross", "Net")


def test_a_column_that_is_computed_from_another_of_its_table_stays_so_when_both_are_healed():
    def computed(upstream, downstream):
        return {"upstreams": [], "fineGrainedLineages": [fine(col(upstream, "A"), to=col(downstream, "B"))]}

    healer = healer_of({REAL: ["A", "B"]}, downstream=True, same_platform=True, stamp_match_type=False)
    assert healer.heal(REAL, "upstreamLineage", computed(MISCASED, MISCASED)).aspect == computed(REAL, REAL)
    assert not healer.heal(REAL, "upstreamLineage", computed(MISCASED, REAL)).changed


def test_duplicates_that_need_no_healing_are_left_alone():
    assert not heal(lineage(REAL, REAL), stamp_match_type=False).changed


@pytest.mark.parametrize(("urn", "stamp"), [(REAL, "NORMALIZED"), (ds("snowflake:gone"), "UNRESOLVED")])
def test_a_normalized_stamp_stays_while_its_dataset_does(urn, stamp):
    healed = heal({"upstreams": [upstream(urn, matchType="NORMALIZED")]})
    assert healed.aspect["upstreams"][0]["matchType"] == stamp


@pytest.mark.parametrize(
    ("paths", "stamp"), [(["A"], "EXACT"), (["A", "x"], "UNRESOLVED"), (["x", "a"], "NORMALIZED"), ([], None)]
)
def test_a_column_entry_takes_its_most_telling_verdict(paths, stamp):
    healed = heal({"fineGrainedLineages": [fine(*(col(REAL, path) for path in paths))]})
    assert healed.aspect["fineGrainedLineages"][0].get("matchType") == stamp


def test_auto_stamps_nothing_until_gms_is_known():
    assert heal(lineage(MISCASED), stamp_match_type="auto").aspect == lineage(REAL)


def test_a_dataset_heals_references_to_its_own_platform_only_on_request():
    entity = ds("snowflake:other")
    assert not heal(lineage(MISCASED), entity).changed
    assert upstreams_of(heal(lineage(MISCASED), entity, same_platform=True).aspect) == [REAL]


def test_a_job_on_the_same_platform_is_always_healed():
    job = JOB.replace("airflow", "snowflake")
    assert healer_of(CATALOG).heal(job, "dataJobInputOutput", {"inputDatasets": [MISCASED]}).changed


def test_a_reference_never_heals_into_a_self_loop():
    assert not heal(lineage(MISCASED, columns=[col(MISCASED, "a")]), REAL, same_platform=True).changed


def test_a_malformed_urn_does_not_stop_its_siblings():
    junk = [upstream("junk"), upstream(None), upstream(["x"]), {}]
    healed = heal({"upstreams": [*junk, upstream(MISCASED)]}, stamp_match_type=False)
    assert healed.aspect["upstreams"] == [*junk, upstream(REAL)]


@pytest.mark.parametrize(
    "aspect",
    [
        None,
        [],
        {"upstreams": {}},
        {"upstreams": [MISCASED]},
        {"fineGrainedLineages": 3},
        {"fineGrainedLineages": [None]},
        {"fineGrainedLineages": [{"upstreams": "x"}]},
    ],
)
def test_an_aspect_of_the_wrong_shape_is_unreadable(aspect):
    with pytest.raises(UnreadableError) as raised:
        heal(aspect)
    assert raised.value.reason == "wrong_shape"
