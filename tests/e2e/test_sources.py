"""Runs sources_test.c, which needs the kernel."""

import pytest

from support import BUILD
from support.processes import run


@pytest.mark.root
@pytest.mark.unsanitized
def test_two_sources_share_one_capture():
    result = run(BUILD / "tests/e2e/sources_test", env={"CMOCKA_MESSAGE_OUTPUT": "stdout"})
    assert "[       OK ]" in result.check().stdout
