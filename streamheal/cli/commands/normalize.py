from pathlib import Path

import click

from streamheal.cli.options import config_option, output_option, read_settings
from streamheal.names.assets import ASSET_TYPES
from streamheal.names.urns import MAX_URN_LENGTH


@click.command("normalize")
@click.argument("name")
@click.option(
    "--type",
    "asset_type",
    type=click.Choice(ASSET_TYPES, case_sensitive=False),
    metavar="TYPE",
    help=f"The type of asset, which is otherwise inferred from the name: {', '.join(ASSET_TYPES)}.",
)
@output_option
@config_option
def command(name: str, asset_type: str | None, output: Path | None, config: Path | None) -> None:
    """Print a qualified name in its normal form."""
    import unicodedata

    from streamheal.cli.output import whole_output
    from streamheal.names.qualified import normalize

    if config:  # no setting bears on the result, but a bad file is refused as by any command
        read_settings(config)
    if not name.strip() or len(name) > MAX_URN_LENGTH:
        raise click.BadParameter(f"must hold 1 to {MAX_URN_LENGTH} characters", param_hint="NAME")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise click.BadParameter("holds a control character, or is not UTF-8", param_hint="NAME")
    with whole_output(output) as out:
        out.write(f"{normalize(name, asset_type)}\n")
