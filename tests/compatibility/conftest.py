"""These tests set today's binary against the baseline of support/baseline.py."""

import pytest

from support import baseline


@pytest.fixture(scope="session")
def old():
    """The path of the baseline's binary."""
    return baseline.build(optimized=False)


def pytest_itemcollected(item):
    if not baseline.is_at_hand():
        item.add_marker(pytest.mark.may_skip)
        item.add_marker(pytest.mark.skip(reason=baseline.MISSING))
