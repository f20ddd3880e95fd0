import pytest

from calibration.cli import main
from tests.support.commands import caller


@pytest.fixture
def calibrate(capfd):
    return caller(main, capfd)
