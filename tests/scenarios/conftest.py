import contextlib

import pytest


@pytest.fixture
def start():
    """Give the test a function that starts a host in a state. Each host ends with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda state, **options: stack.enter_context(state.start(**options))
