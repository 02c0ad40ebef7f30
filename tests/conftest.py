import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder with grid/, awkward/, faces/ and noise/."""
    root = os.environ.get("AVSR_TEST_DATA")
    if not root:
        pytest.skip("needs real video: set AVSR_TEST_DATA to the folder that holds data/")
    return Path(root).resolve() / "data"
