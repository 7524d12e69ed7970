"""These tests run against the installed package. `.ci/checks/python.sh` builds it and installs what they need."""

import pytest
import quorate


@pytest.fixture(scope="session")
def workload():
    """Three tasks, each with a commit, a lock and a result."""
    return quorate.Workload(validators=8, certificates=9)
