import pytest

from evlive.calibration_files.writing import as_dv
from tests.support.exports import LENS, OUTPUTS


@pytest.fixture
def export(app, take):
    return lambda output, *options, source=take: app("export", source, "-o", output, *options)


@pytest.fixture
def quick(export):
    """An export that loads no network."""
    return lambda output, *options, **source: export(
        output, "--model", "bicubic", *options, **source
    )


@pytest.fixture(params=OUTPUTS)
def output(request, tmp_path):
    """Each format's path, in a folder of its own, and then its further options."""
    name, *options = OUTPUTS[request.param]
    return tmp_path / "exports" / name, *options


@pytest.fixture(scope="session")
def lens_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("lens") / "lens.json"
    path.write_text(as_dv(LENS))
    return path
