"""The options that commands share, and the settings, the catalog and the output that they name."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from streamheal import logs
from streamheal.cli.output import whole_output

if TYPE_CHECKING:
    from streamheal.cli.catalogs import Catalog
    from streamheal.settings import Settings

Command = Callable[..., None]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)


def _metadata_files(
    context: click.Context, option: click.Parameter, paths: tuple[Path, ...]
) -> tuple[Path, ...]:
    context.meta[f"typed {option.name}"] = paths  # for a command that suggests the next one
    if not any(path.is_dir() for path in paths):
        return paths
    from streamheal.wire.folders import metadata_files

    return tuple(metadata_files(paths, skipped=lambda why: click.echo(f"warning: {why}", err=True)))


files_argument = partial(click.argument, "files", type=_FILE_OR_FOLDER, nargs=-1, callback=_metadata_files)
_config_option = click.option(
    "--config", type=FILE, help="YAML settings. STREAMHEAL_* variables override them."
)
files_option = partial(
    click.option, "--catalog", "catalog_files", type=_FILE_OR_FOLDER, multiple=True, callback=_metadata_files
)
catalog_option = files_option(
    help="A DataHub metadata file, or a folder of them, to take for the catalog; repeatable. Without it, "
    "the configured DataHub or catalog topic is used.",
)
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write here, not to standard output.",
)


@dataclass
class Common:
    """The values of --config, --catalog and -o. Each is opened only when the command asks for it."""

    config: Path | None
    catalog_files: tuple[Path, ...]
    output: Path | None

    @cached_property
    def settings(self) -> "Settings":
        """Reads the settings and sets up logging."""
        from streamheal.settings.load import load_settings

        settings = load_settings(self.config)
        logs.configure(settings.log.level, settings.log.format)
        return settings

    def open_catalog(self, *, whole: bool = False) -> "Catalog":
        from streamheal.cli.catalogs import open_catalog

        return open_catalog(self.settings, self.catalog_files, whole=whole)

    def open_output(self) -> AbstractContextManager[TextIO]:
        return whole_output(self.output)


def _warn_of_a_glob(catalog: tuple[Path, ...], files: tuple[Path, ...]) -> None:
    """A shell turns `--catalog estate/*.json` into one file for the option, and the rest for FILES."""
    if len(catalog) == 1 and len(files) > 1:
        same_kind = set(catalog[0].parent.glob(f"*{catalog[0].suffix}"))
        if catalog[0] not in files and len(same_kind.intersection(files)) > 1:
            click.echo(
                f"warning: --catalog takes one path, so only {catalog[0]} is the catalog, and the other "
                f"{len(files)} are FILES. For all of them, give their folder: --catalog {catalog[0].parent}",
                err=True,
            )


def common_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Gives a command `options` and --config, and passes it their values as its first argument."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def call(config: Path | None, catalog_files: Any = (), output: Any = None, **own: Any) -> None:
            _warn_of_a_glob(catalog_files, own.get("files", ()))
            command(Common(config, catalog_files, output), **own)

        decorated: Command = call
        for option in reversed((*options, _config_option)):
            decorated = option(decorated)
        return decorated

    return decorate
