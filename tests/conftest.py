import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The directory of public evaluation sets."""
    directory = os.environ.get("SKTEXT_DATA")
    if not directory:
        pytest.skip("set SKTEXT_DATA to the directory of evaluation sets")
    return Path(directory)
