import os

import pytest

import tandem

pytest.register_assert_rewrite("support")

DEVICE = os.environ.get("TANDEM_TEST_DEVICE", "none")


def pytest_sessionstart():
    try:
        tandem.Runtime(devices=DEVICE).close()
    except tandem.Error as why:
        pytest.exit(f"skipped: {why}", returncode=77)


@pytest.fixture
def rt():
    with tandem.Runtime(threads=2, devices=DEVICE) as runtime:
        yield runtime
