import pytest

from tests.support.metadata import JOB, ds, healer_of


def output_of(written, real, **rewrite):
    healer = healer_of([real], downstream=True, rewrites=[rewrite])
    return healer.heal(JOB, "dataJobInputOutput", {"outputDatasets": [ds(written)]}).aspect["outputDatasets"]


@pytest.mark.parametrize(
    ("written", "real"),
    [
        ("postgres:dw.p.shop.p.carts", "postgres:dw.p.shop_p_carts"),
        ("postgres:dw.p.shop.carts", "postgres:dw.p.shop_carts"),
        ("postgres:dw.p.eu.shop.p.cart.items", "postgres:dw.p.eu_shop_p_cart_items"),
    ],
)
def test_one_rewrite_replaces_any_number_of_dots_after_the_schema(written, real):
    rewrite = {"match": r"(^\w+\.\w+\.)?(\w+)\.", "replace": r"\1\2_"}
    assert output_of(written, real, **rewrite, replace_all=True) == [ds(real)]


def test_without_replace_all_only_the_first_match_is_replaced():
    written, real, rewrite = "kafka:eu-shop-carts", "kafka:eu_shop_carts", {"match": "-", "replace": "_"}
    assert output_of(written, real, **rewrite) == [ds(written)]
    assert output_of(written, real, **rewrite, replace_all=True) == [ds(real)]
