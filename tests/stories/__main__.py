"""Tells many stories: `python -m tests.stories --count 5000`."""

import logging
import sys
import time
from collections import Counter

import click

from tests.stories.generate import story_of
from tests.stories.telling import failure_of, report


@click.command()
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=5000, help="How many stories to tell.")
@click.option("--show", default=1, help="How many failures of each promise to shrink and print.")
def main(first, count, show):
    logging.disable(logging.WARNING)
    counts, broken, started = Counter(), Counter(), time.process_time()
    for seed in range(first, first + count):
        story = story_of(seed)
        if failure := failure_of(story, counts):
            broken[failure.promise] += 1
            if broken[failure.promise] <= show:
                click.echo(report(seed, story, failure) + "\n")
            else:
                click.echo(f"Story {seed} breaks a promise, {failure.promise}")
    for name, number in sorted(counts.items()):
        click.echo(f"{number:7} {name}")
    seconds = time.process_time() - started
    click.echo(f"{count - broken.total()} of {count} stories pass, in {seconds:.0f} s of CPU")
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
