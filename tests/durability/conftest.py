import os

import pytest


@pytest.fixture(scope="session")
def thorough():
    """MWES_THOROUGH=1 runs every case, in place of a seeded share."""
    return os.environ.get("MWES_THOROUGH") == "1"
