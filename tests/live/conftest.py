"""These tests need R. Without it they fail; they never skip."""

import pytest

from covadjust.rbridge.session import RSession


@pytest.fixture(scope="session")
def r():
    with RSession() as session:
        yield session
