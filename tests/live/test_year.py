import pytest

from tests.live import topics
from tests.support.year import tell_a_year


@pytest.mark.timeout(1800)
def test_a_year_with_no_hand_written_rule(datahub, install, tmp_path):
    def settle():
        install.await_relay()
        datahub.await_group(topics.INDEXER, topics.CHANGELOG)

    tell_a_year(datahub, install, tmp_path, settle)
