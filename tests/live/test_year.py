import pytest

from tests.support.year import tell_a_year


@pytest.mark.timeout(1800)
def test_a_year_with_no_hand_written_rule(datahub, install, tmp_path):
    tell_a_year(datahub, install, tmp_path)
