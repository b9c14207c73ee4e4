"""The normal form of a qualified name, by the eleven rules that Microsoft Purview documents."""

import re
from collections.abc import Callable, Collection

from streamheal.names import assets
from streamheal.names.assets import ASSET_TYPES, UPPER_LEVELS, Parts, infer_type, split

_BRACKETED = re.compile(r"\[[^\[\]]*\]")
_EXTENSION = re.compile(r"(?<=[^/.])\.[A-Za-z0-9]+\Z")
_NOT_AN_ESCAPE = re.compile(r"(%[0-9A-F]{2})|.[^%]*", re.DOTALL)
_SLASHES = re.compile("//+")
_RESOURCE_GROUPS = re.compile(r"\A(/?subscriptions/[^/]+/)resourcegroups(?=/|\Z)")


def normalize(name: str, asset_type: str | None = None) -> str:
    """`name` in its normal form, which normalizing again leaves as it is.

    `asset_type` is one of ASSET_TYPES, and is inferred from the name if it is not given.
    """
    asset_type = asset_type or infer_type(name)
    if asset_type not in ASSET_TYPES:
        raise ValueError(f"unknown asset type {asset_type!r}; the known ones are {', '.join(ASSET_TYPES)}")
    parts = split(name)
    for rule, types in _RULES:
        if asset_type in types or UPPER_LEVELS.get(asset_type) in types:
            parts = rule(parts)
    return str(parts)


def _lower(text: str) -> str:
    """Leaves `%7B` alone, so that what one rule encodes another does not change the next time."""
    return _NOT_AN_ESCAPE.sub(lambda match: match[1] or match[0].lower(), text)


def _remove_square_brackets(name: Parts) -> Parts:
    path = _BRACKETED.sub(lambda match: match[0].replace(" ", "%20"), name.path)
    return name._replace(path=path.replace("[", "").replace("]", ""))


def _trim_section_spaces(name: Parts) -> Parts:
    path = "/".join(section.strip(" ") for section in name.path.split("/"))
    return Parts(name.scheme.strip(" "), name.host.strip(" "), path)


def _remove_duplicate_slashes(name: Parts) -> Parts:
    path = _SLASHES.sub("/", name.path)
    if name.scheme and not name.host:  # the duplicates came straight after the scheme
        return split(f"{name.scheme}://{path[1:]}")
    return name._replace(path=path)


def _remove_hostname_spaces(name: Parts) -> Parts:
    return name._replace(host=name.host.replace(" ", ""))


def _lowercase_scheme(name: Parts) -> Parts:
    return name._replace(scheme=name.scheme.lower())


def _lowercase_hostname(name: Parts) -> Parts:
    return name._replace(host=_lower(name.host))


def _remove_trailing_slash(name: Parts) -> Parts:
    return name._replace(path=name.path.rstrip("/"))


def _lowercase_file_extension(name: Parts) -> Parts:
    if "/" not in name.path:  # a bucket or a container, whose dots start no extension
        return name
    return name._replace(path=_EXTENSION.sub(lambda match: match[0].lower(), name.path))


def _lowercase_factory_sections(name: Parts) -> Parts:
    return name._replace(path=_RESOURCE_GROUPS.sub(r"\1resourceGroups", _lower(name.path)))


def _convert_to_adl_scheme(name: Parts) -> Parts:
    return name._replace(scheme="adl") if name.scheme in ("http", "https") else name


def _encode_curly_brackets(name: Parts) -> Parts:
    return Parts(*(part.replace("{", "%7B").replace("}", "%7D") for part in name))


_FILE_STORES = {assets.BLOB, assets.FILES, assets.GEN1, assets.GEN2, assets.S3}
_SQL = {assets.SQL, assets.SQL_INSTANCE, assets.SQL_POOL}
_HOSTED = _FILE_STORES | _SQL | {assets.COSMOS, assets.SEARCH, assets.EXPLORER}

# In an order in which no rule makes work for an earlier one.
_RULES: tuple[tuple[Callable[[Parts], Parts], Collection[str]], ...] = (
    (_remove_square_brackets, _SQL),
    (_trim_section_spaces, _HOSTED | {assets.FACTORY, assets.SHARE}),
    (_remove_duplicate_slashes, _HOSTED | {assets.FACTORY, assets.SHARE}),
    (_remove_hostname_spaces, _HOSTED | {assets.SHARE}),
    (_lowercase_scheme, _HOSTED),
    (_lowercase_hostname, _HOSTED),
    (_remove_trailing_slash, UPPER_LEVELS),
    (_lowercase_file_extension, _FILE_STORES),
    (_lowercase_factory_sections, {assets.FACTORY}),
    (_convert_to_adl_scheme, {assets.GEN1}),
    (_encode_curly_brackets, ASSET_TYPES),
)
