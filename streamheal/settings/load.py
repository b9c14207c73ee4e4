"""Reads the settings from a YAML file and the environment."""

import os
import re
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from streamheal.errors import SettingsError
from streamheal.settings.root import Settings

ENV_PREFIX = "STREAMHEAL_"
MAX_FILE_BYTES = 16 << 20


def load_settings(path: Path | None = None) -> Settings:
    """The defaults, overridden by the file, overridden by variables such as STREAMHEAL_KAFKA__BOOTSTRAP."""
    given = _merge(_from_file(path) if path else {}, _from_environment())
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc'])) or 'top level'}: "
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors(include_input=False)
        ]
        raise SettingsError(
            "\n  ".join([f"bad settings in {path or 'the environment'}:", *problems])
        ) from None


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where PyYAML would silently drop the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """Keeps text as typed, where YAML would make 83 of 0123, 750 of 12:30, or a date of 2024-01-31.

        A setting that wants a number still reads one from it.
        """
        kind = node.tag.removeprefix("tag:yaml.org,2002:")
        if isinstance(node, yaml.ScalarNode) and kind not in ("str", "null"):
            if kind not in ("bool", "int", "float", "timestamp"):
                raise yaml.MarkedYAMLError(None, None, "found a tag", node.start_mark)
            with suppress(ValueError, LookupError, AttributeError):
                value = super().construct_object(node, deep)
                if kind == "bool" or (kind != "timestamp" and str(value) == node.value.replace("_", "")):
                    return value
            return node.value
        return super().construct_object(node, deep)


def parse_settings_file(content: str | bytes) -> Any:
    """The plain data of a settings file. Raises yaml.YAMLError."""
    return yaml.load(content, _Loader)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        if len(raw) > MAX_FILE_BYTES:
            raise SettingsError(f"{path}: a settings file holds at most {MAX_FILE_BYTES >> 20} MiB")
        given = parse_settings_file(raw)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # Not str(error): that quotes the line, which may hold a secret.
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        # The name of an alias or a tag is most often a password that starts with * or !.
        unquoted = re.match("found (undefined alias|undefined tag|a tag)", error.problem or "")
        cause = "put quotes around a value that starts with * or !" if unquoted else error.problem
        raise SettingsError(f"{path}{place}: {cause}") from None
    except yaml.YAMLError:
        raise SettingsError(f"{path}: not UTF-8 or UTF-16 text") from None
    except RecursionError:
        raise SettingsError(f"{path}: nested too deeply") from None
    if not isinstance(given, dict | None):
        raise SettingsError(f"{path}: expected sections such as 'kafka:' at the top level")
    return given or {}


def _from_environment() -> dict[str, Any]:
    if not any(name.upper().startswith(ENV_PREFIX) for name in os.environ):
        return {}  # importing pydantic-settings would double the start-up time of a small command
    from pydantic_settings import EnvSettingsSource, exceptions

    try:
        # The source reads only the fields and the configuration of the class, which any model has.
        return EnvSettingsSource(Settings, env_prefix=ENV_PREFIX, env_nested_delimiter="__")()  # type: ignore[arg-type]
    except exceptions.SettingsError as error:
        raise SettingsError(
            f"a {ENV_PREFIX} variable for a list or a section must be JSON: {error}"
        ) from None


def _merge(base: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in override.items():
        both_sections = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_sections else value
    return merged
