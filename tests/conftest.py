import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
# A background job ignores Ctrl-C, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("HEADPOSE_TEST_DATA")
    if not folder:
        pytest.skip("real-data test: HEADPOSE_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cli():
    """Run the command line as a user does."""

    def run(*arguments, timeout=300, **options):
        command = [sys.executable, "-m", "headpose", *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", timeout=timeout, **options
        )

    return run
