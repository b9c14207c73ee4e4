import pytest

from tests.support.plans import Plans


@pytest.fixture
def plans(streamheal, tmp_path):
    return Plans(streamheal, tmp_path)
