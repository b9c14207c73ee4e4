"""Finds the platform that a connector means, and the instance and environment that a connection means."""

import re
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from streamheal.csv_import.cells import CellError, shown
from streamheal.csv_import.survey import CatalogSurvey
from streamheal.names.platforms import BY_ANY_NAME, known_platform
from streamheal.names.urns import escape
from streamheal.settings.csv_import import CsvSettings

DEFAULT = "default"

_PLATFORM = re.compile(r"[\w.-]{1,64}")
_SIMILAR = 0.79
"""One wrong letter in five. Shorter names, such as s3 and s4, are too often both real."""


class Placement(NamedTuple):
    """The platform instance and the environment that a Connection cell means."""

    instance: str | None
    """As it stands in a URN."""
    env: str
    mapped: bool = False
    """Whether the settings say so. An instance from the catalog is only known to be a prefix."""


class Connections:
    """Reads the Connector and Connection cells by the `csv` settings and the catalog."""

    def __init__(self, settings: CsvSettings, survey: CatalogSurvey, *, case_sensitive: bool) -> None:
        self._settings = settings
        self._survey = survey
        self._case_sensitive = case_sensitive
        self.env = settings.env

    def platform(self, connector: str) -> str:
        """Raises CellError."""
        name = connector.removeprefix("urn:li:dataPlatform:").replace(" ", "").lower()
        if not _PLATFORM.fullmatch(name):
            fault = f"{shown(connector)} is not the name of a platform, such as snowflake"
            raise CellError(("Connector", fault if connector else "is empty"))
        return self._survey.platforms.get(name) or known_platform(name).name

    def dataset_platform(self, connector: str) -> str:
        """As `platform`, but a new platform that is nearly a known one has to be given as a URN."""
        platform = self.platform(connector)
        known = {name: each.name for name, each in BY_ANY_NAME.items()} | self._survey.platforms
        if platform in known.values() or connector.startswith("urn:"):
            return platform
        scorer = OSA.normalized_similarity
        if near := process.extractOne(platform, list(known), scorer=scorer, score_cutoff=_SIMILAR):
            fault = f"the catalog has no platform {shown(connector)}; correct it to {known[near[0]]}"
            raise CellError(("Connector", f"{fault}, or write urn:li:dataPlatform:{platform} for a new one"))
        return platform

    def place(self, platform: str, connection: str) -> Placement:
        """The settings come first, then the catalog. Raises CellError."""
        name, mappings = connection.lower() or DEFAULT, self._settings.connections
        if mapped := mappings.get(f"{platform.lower()}/{name}") or mappings.get(name):
            instance = escape(mapped.platform_instance) if mapped.platform_instance else None
            return Placement(instance, mapped.env or self.env, mapped=True)
        if name == DEFAULT:
            return Placement(None, self.env)
        spelling = escape(connection)
        found = self._survey.instances.get((platform, spelling.lower()), set())
        if self._case_sensitive:
            found = {each for each in found if each[0] == spelling}
        if not found:
            fault = f"the catalog has no {platform} instance {shown(connection)}"
            raise CellError(("Connection", f"{fault}; map it in csv.connections, or write {DEFAULT}"))
        envs = sorted({env for _, env in found})
        if self.env not in envs and len(envs) > 1:
            fault = f"the catalog has {shown(connection)} in {' and '.join(envs)}"
            raise CellError(("Connection", f"{fault}; choose one in csv.connections"))
        env = self.env if self.env in envs else envs[0]
        spellings = [instance for instance, where in found if where == env]
        # Among several casings the file's own stands, and the resolver settles each dataset or refuses it.
        return Placement(spellings[0] if len(spellings) == 1 else spelling, env)
