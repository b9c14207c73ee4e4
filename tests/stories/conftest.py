import pytest

from tests.stories.cases import Case
from tests.stories.site import Site


@pytest.fixture
def case():
    with Site() as site:
        yield Case(site)
