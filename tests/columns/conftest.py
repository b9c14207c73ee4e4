from contextlib import closing
from functools import partial

import pytest

from streamheal.columns.sql.process import SqlParser
from tests.support.columns import matcher_of


@pytest.fixture(scope="session")
def parser():
    with closing(SqlParser(seconds=5)) as made:
        yield made


@pytest.fixture
def matcher(parser):
    return partial(matcher_of, parser)


@pytest.fixture(params=["files", "gms"])
def source(request):
    """The stand-in for GMS, or None to read files."""
    return request.getfixturevalue("gms") if request.param == "gms" else None
