"""Names that hold a character which a URN or a field path reserves."""

import pytest

from streamheal.heal import Reason
from tests.support.metadata import col, ds, healer_of

REAL, BARE = ds("mysql:d.a%2Cb"), ds("mysql:d.a,b")
QUOTES = {"rules": ["case", "quotes"]}


@pytest.mark.parametrize("settings", [QUOTES, {"pins": {BARE: REAL}}])
def test_a_urn_with_a_bare_comma_is_healed_by_quotes_or_by_a_pin(settings):
    healer = healer_of({REAL: ["id"]}, **settings)
    assert (healer.resolve(BARE).urn, healer.resolve(col(BARE, "ID")).urn) == (REAL, col(REAL, "id"))
    assert healer.resolve(BARE).rule == ("pin" if "pins" in settings else "quotes")


@pytest.mark.parametrize(("catalog", "settings"), [([REAL], {}), (["mysql:d.a"], QUOTES)])
def test_it_stays_malformed_without_the_rule_or_without_its_table(catalog, settings):
    found = healer_of(catalog, **settings).resolve(BARE)
    assert (found.urn, found.reason) == (BARE, Reason.MALFORMED)


@pytest.mark.parametrize("written", ['"x.y"', "`X.Y`", "[x.y]"])
def test_a_quoted_column_with_a_dot_is_healed_by_quotes(written):
    reference = col("mysql:d.t", written)
    assert healer_of({"mysql:d.t": ["x.y"]}, **QUOTES).resolve(reference).urn == col("mysql:d.t", "x.y")
    assert healer_of({"mysql:d.t": ["x.y"]}).resolve(reference).urn == reference
