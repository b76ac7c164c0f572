import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    if "BENCH_DATA" not in os.environ:
        pytest.skip("needs downloaded data: set BENCH_DATA")
    return Path(os.environ["BENCH_DATA"]).resolve()
