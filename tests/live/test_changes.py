"""The cases of tests/stories that turn on how GMS refuses writes, deletes entities, and edits in its UI."""

import time
from collections import Counter

import pytest

from tests.stories import test_merged_stubs as merged
from tests.stories import test_original_spellings as spellings
from tests.stories import test_retired_stubs as retired
from tests.stories.cases import Case
from tests.support.world import merged as with_settings

_QUIET_SECONDS = 6
"""Longer than the graph index lags, and than the pause between two looks at merged stubs."""


class LiveSite:
    """What `Case` needs of a site, on the live DataHub."""

    def __init__(self, datahub, install):
        self._datahub, self._install = datahub, install
        self._runs = Counter()
        self.hard_delete, self.aspect = datahub.hard_delete, datahub.aspect
        self.edit_in_ui = datahub.edit_lineage

    def start(self, settings, replicas=1):
        assert replicas == 1
        self._install.start(**with_settings(settings, {"repair": {"retire_interval_seconds": 1}}))

    def write(self, urn, name, aspect, *, writer, via="kafka", same_run=False):
        self._runs[writer] += not same_run
        run = f"{self._datahub.names.tag}{writer}-{self._runs[writer]}"
        send = self._install.send if via == "kafka" else self._datahub.write
        change_type = "PATCH" if isinstance(aspect, list) else "UPSERT"
        send(
            urn,
            name,
            aspect,
            change_type,
            pipelineName=writer,
            runId=run,
            lastObserved=int(time.time() * 1000),
        )

    def exists(self, urn):
        return self.aspect(urn, "datasetKey") is not None

    def step(self, part):
        """Every part runs all the time."""

    def rest(self):
        self._install.await_relay()
        self._install.await_rest(_QUIET_SECONDS)

    def undo_all(self):
        self._install.command("undo", "--all", "--apply")


@pytest.fixture
def case(datahub, install):
    return Case(LiveSite(datahub, install), datahub.names.tag)


CASES = [
    (merged.test_a_whole_write_lands_with_the_column_edges_that_were_patched_onto_the_stub,),
    (retired.test_a_name_that_healed_by_way_of_a_stub_stays_healed_when_the_stub_is_retired,),
    (spellings.test_undo_leaves_the_original_alone_after_the_relay_healed_a_patch_twice,),
    (spellings.test_a_column_patch_that_is_repeated_past_the_relay_adds_no_entries,),
    (merged.test_a_carried_edge_that_a_person_removes_is_held_back,),
    (merged.test_a_real_table_that_is_hard_deleted_stays_deleted,),
    (merged.test_carried_edges_return_after_the_real_table_is_deleted_and_ingested_again,),
    (merged.test_a_stub_that_is_soft_deleted_after_the_merge_owns_no_edge, "rest"),
    (merged.test_a_stub_that_is_soft_deleted_before_the_merge_owns_no_edge,),
    (merged.test_no_empty_siblings_aspect_is_left,),
    (retired.test_no_edge_changes_when_a_retired_stub_is_collected,),
    (retired.test_going_back_to_keep_brings_a_retired_stub_back_with_its_references, True),
]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("test", CASES, ids=lambda test: test[0].__name__.removeprefix("test_"))
def test_on_the_live_datahub(case, test):
    run, *arguments = test
    run(case, *arguments)
