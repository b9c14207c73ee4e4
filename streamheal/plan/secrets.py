"""The settings as they were given, less what must not be written to a file."""

import re
from copy import deepcopy
from typing import Any

from pydantic import BaseModel, SecretStr

from streamheal.settings import Settings

_SECRET_PROPERTY = re.compile(r"(?i)password|passphrase|token$|secret|key\.pem|(jaas|oauthbearer)\.config")
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@")
_URLS = ("server", "schema_registry_url")


def without_secrets(settings: Settings, given: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """A copy of `given`, which holds some of these settings as plain data, and the paths left out of it."""
    left_out: list[str] = []
    given = deepcopy(given)
    _strip(settings, given, "", left_out)
    return given, left_out


def _strip(section: BaseModel, given: dict[str, Any], path: str, left_out: list[str]) -> None:
    for name in list(given):
        value = getattr(section, name, None)
        if isinstance(value, BaseModel):
            _strip(value, given[name] or {}, f"{path}{name}.", left_out)
        elif isinstance(value, SecretStr):
            del given[name]
            left_out.append(path + name)
        elif name in _URLS and _CREDENTIALS.search(str(given[name])):
            given[name] = _CREDENTIALS.sub("", given[name], count=1)
            left_out.append(f"the credentials in {path}{name}")
        elif path + name == "kafka.client":
            for key in filter(_SECRET_PROPERTY.search, list(given[name] or ())):
                del given[name][key]
                left_out.append(f"kafka.client.{key}")
