"""A quick share of the stories. `python -m tests.stories` tells all of them."""

from collections import Counter

import pytest

from tests.stories import events
from tests.stories.generate import story_of
from tests.stories.telling import failure_of, report

SHARE = 100
KINDS = (
    events.Write,
    events.Patch,
    events.Describe,
    events.SetStatus,
    events.HardDelete,
    events.EditInUi,
    events.CollectGarbage,
    events.Configure,
    events.Step,
    events.Race,
)


@pytest.mark.parametrize("first", range(0, 3 * SHARE, SHARE))
def test_no_story_breaks_a_promise(first):
    counts = Counter()
    for seed in range(first, first + SHARE):
        story = story_of(seed)
        if failure := failure_of(story, counts):
            pytest.fail(report(seed, story, failure), pytrace=False)
    assert all(counts[kind.__name__] for kind in KINDS), counts


@pytest.mark.parametrize("words", ["writes the lineage of n.t9", "moved='instance'", "moved='moved'"])
def test_the_stories_have_a_new_schema_a_new_instance_and_a_move(words):
    assert any(words in str(story_of(seed)) for seed in range(SHARE))
