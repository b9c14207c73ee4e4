import pytest

from streamheal.errors import UnreadableError
from streamheal.heal.flow import examine
from streamheal.heal.origins import provenance_of
from streamheal.heal.restoring import restore
from streamheal.lineage.locations import RELATED
from streamheal.lineage.proposal import Proposal
from tests.support.aspect_schema import check_aspect
from tests.support.metadata import col, ds, healer_of
from tests.support.related import ENTITIES, OWNER, foreign_key, keyed_schema, related_aspects

REAL, MISCASED, OTHER_CASE = ds("mssql:Db.s.T"), ds("mssql:db.s.t"), ds("mssql:DB.S.T")
CATALOG = {REAL: ["Id"], OWNER: ["Ref", "Id"]}


def heal(name, aspect, **settings):
    healed = healer_of(CATALOG, **{"related": True, **settings}).heal(ENTITIES[name], name, aspect)
    assert restore(name, healed.aspect, provenance_of(name, aspect, healed)) == aspect
    return healed.aspect


@pytest.mark.parametrize("name", sorted(RELATED))
def test_a_related_reference_is_healed_only_with_the_setting_and_can_be_restored(name):
    given = related_aspects(MISCASED, "id")[name]
    assert heal(name, given) == related_aspects(REAL, "Id")[name]
    check_aspect(name, heal(name, given))
    assert heal(name, given, related=False, downstream=True, same_platform=True) is given


@pytest.mark.parametrize("kind", ["freshness", "volume", "sql", "field", "schema"])
def test_every_kind_of_assertion_is_healed(kind):
    healed = heal("assertionInfo", {f"{kind}Assertion": {"entity": MISCASED}})
    assert healed == {f"{kind}Assertion": {"entity": REAL}}


def test_foreign_keys_and_their_columns_never_merge_since_they_pair_up_by_position():
    keys = (
        foreign_key(MISCASED, "id", "ID"),
        foreign_key(REAL, "Id", "id"),
        foreign_key(OTHER_CASE, "Id", "Id"),
    )
    assert heal("schemaMetadata", keyed_schema(*keys)) == keyed_schema(*[foreign_key(REAL, "Id", "Id")] * 3)


def test_a_query_that_names_a_table_in_two_casings_names_it_once():
    subjects = [{"entity": urn} for urn in (MISCASED, REAL, col(OTHER_CASE, "ID"))]
    healed = heal("querySubjects", {"subjects": subjects})
    assert healed == {"subjects": [{"entity": REAL}, {"entity": col(REAL, "Id")}]}


def test_the_source_fields_of_a_key_are_respelled_but_never_leave_their_dataset():
    key = {**foreign_key(REAL, "Id"), "sourceFields": [col(OWNER, "REF"), col(MISCASED, "id")]}
    (healed,) = heal("schemaMetadata", keyed_schema(key))["foreignKeys"]
    assert healed["sourceFields"] == [col(OWNER, "Ref"), col(MISCASED, "id")]


def test_a_new_schema_teaches_the_table_and_its_key_to_itself_is_healed_at_once():
    given = keyed_schema(foreign_key(ds("mssql:db.s.lines"), "id"))
    outcome = examine(Proposal(OWNER, "schemaMetadata", given), healer_of([], related=True))
    assert outcome.healed.aspect == keyed_schema(foreign_key(OWNER, "Id"))
    assert {fact.facet for fact in outcome.facts} == {"exists", "columns"}


@pytest.mark.parametrize("keys", [["text"], "text", [[1]]])
def test_a_schema_with_keys_of_the_wrong_shape_is_unreadable_and_teaches_nothing(keys):
    healer = healer_of([], related=True)
    with pytest.raises(UnreadableError):
        examine(Proposal(OWNER, "schemaMetadata", {**keyed_schema(), "foreignKeys": keys}), healer)
    assert healer.resolve(OWNER).dataset is None


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("dataContractProperties", "/entity"),
        ("assertionInfo", "/datasetAssertion/dataset"),
        ("schemaMetadata", "/foreignKeys/0/foreignDataset"),
    ],
)
def test_a_patch_that_addresses_no_reference_by_its_urn_passes_as_it_came(name, path):
    patch = Proposal(ENTITIES[name], name, [{"op": "add", "path": path, "value": MISCASED}], "PATCH")
    outcome = examine(patch, healer_of(CATALOG, related=True, patches="heal"))
    assert (outcome.healed, outcome.edit) == (None, None)


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("apiSignature", "outputDatasetEdges"),
        ("applicationLineage", "outputEdges"),
        ("repositoryLineage", "outputEdges"),
    ],
)
def test_downstream_covers_the_outputs_of_apis_applications_and_repositories(name, field):
    healed = healer_of(CATALOG, downstream=True).heal(
        "urn:li:api:a", name, {field: [{"destinationUrn": MISCASED}]}
    )
    assert healed.aspect == {field: [{"destinationUrn": REAL}]}
