import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def data():
    """The folder of real tables, which are not part of the project."""
    folder = os.environ.get("SYNORO_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SYNORO_DATA does not name a folder")
    return Path(folder)
