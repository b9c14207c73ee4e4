import pytest

from tests.support.metadata import ds
from tests.support.sheets import CATALOG, row, sheet


def named(name):
    return sheet(row(f"hive:db/{name}"))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("količina", "cp1250"),
        ("płatności", "cp1250"),
        ("müşteri", "cp1254"),
        ("Größe", "cp1252"),
        ("dim_ИНН", "cp1251"),
        ("Заказы", "koi8-r"),
        ("πελάτες", "cp1253"),
        ("注文", "shift_jis"),
        ("订单", "gbk"),
        ("주문", "euc-kr"),
        ("café", "mac-roman"),
    ],
)
def test_a_name_beyond_ascii_creates_a_dataset_only_once_the_encoding_is_named(
    imported, refused, name, encoding
):
    content = named(name).encode(encoding)
    (error,) = [line for line in refused(content).splitlines() if "Source Identity" in line]
    assert "row 2" in error and "--encoding" in error
    assert imported(content, "--encoding", encoding).items == imported(named(name)).items


def test_the_other_rows_of_such_a_file_can_be_imported(imported):
    content = sheet(row("hive:db/količina"), row("hive:db/plain", job="other")).encode("cp1250")
    created = {urn for urn in imported(content, "--no-fail-on-errors").model.entities if ":hive," in urn}
    assert created == {ds("hive:db.plain")}


def test_a_name_that_happens_to_be_utf_8_is_judged_by_the_whole_file(refused):
    content = sheet(row("hive:db/模"), *[row()] * 200, row(Description="订单")).encode("gbk")
    assert "模".encode("gbk").decode()
    assert "row 2" in refused(content)


def test_a_garbled_display_name_creates_no_dataset_either(refused):
    assert "--encoding" in refused(sheet(row("hive:db/t", Source_Name="Müşteri")).encode("cp1254"))


@pytest.mark.parametrize("name", ["año_CAFÉ®", "año", "élève", "informações", "Größe", "määrä", "þú", "«m²»"])
def test_windows_1252_needs_no_option_to_name_what_the_catalog_has(imported, name):
    catalog = {**CATALOG, ds(f"hive:db.{name}"): []}
    western = imported(named(name).encode("cp1252"), catalog=catalog)
    assert western.items == imported(named(name), catalog=catalog).items
    assert "line 2 is not UTF-8, so the file is read as Windows-1252" in western.stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_needs_no_bom(imported, encoding):
    assert imported(named("Заказы").encode(encoding)).items == imported(named("Заказы")).items
