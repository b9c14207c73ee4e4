from pathlib import Path

import click

from streamheal.cli.options import config_option, read_settings


@click.command("demo")
@config_option
def command(config: Path | None) -> None:
    """Watch references heal on an embedded broker. Needs no Docker, Java or network."""
    import logging

    from streamheal.cli.demo.show import show

    if read_settings(config).log.level != "debug":  # the demo brings its own settings for all but the log
        logging.getLogger("streamheal").setLevel(logging.ERROR)
    show()
