"""What an output records of how it was made, and what `info` prints of that."""

import json

import pytest

import evlive
from evlive.config import OPTIONS
from evlive.export.provenance import read_provenance
from evlive.models.card import WEIGHTS
from evlive.models.catalogue import find_model
from tests.support.exports import held


def provenance(app, path):
    (summary,) = json.loads(app("info", "--json", path).ok().out)
    return summary["provenance"]


def test_every_format_records_how_it_was_made(app, quick, output, take, lens_file):
    quick(*output, "--scale", 2, "--calibration", lens_file, "--event-offset", 3).ok()
    found = provenance(app, output[0])
    assert found["evlive"] == evlive.__version__ and found["recording"]["name"] == take.name
    assert list(found["config"]) == list(OPTIONS) and found["config"]["scale"] == 2
    assert found["measured"]["timing"].items() >= {"offset_us": 3000, "inverted": False}.items()
    printed = app("info", output[0]).ok().out
    assert all(each in printed for each in ("bicubic x2", "lens.json", evlive.__version__))
    folders = [path.parent.name.encode() for path in (take, lens_file, output[0].parent)]
    for content in held(output[0].parent).values():
        assert not any(b"/" + each in content for each in folders)


def test_the_weights_are_named_by_checksum_and_not_by_path(app, export, tmp_path):
    model = find_model("efsr-net", 4, "live")
    export(tmp_path, "--model", model.folder, "--duration", 0.01).ok()
    assert provenance(app, tmp_path)["method"]["sha256"] == model.card.sha256[WEIGHTS]
    assert str(model.folder.parent) not in (tmp_path / "evlive.json").read_text()


def test_an_export_of_an_export_records_the_last_one(app, export, quick, tmp_path):
    export(tmp_path / "plain.aedat4", "--plain").ok()
    assert "method" not in provenance(app, tmp_path / "plain.aedat4")
    quick(tmp_path / "a.aedat4", source=tmp_path / "plain.aedat4").ok()
    assert provenance(app, tmp_path / "a.aedat4")["recording"]["name"] == "plain.aedat4"


@pytest.mark.parametrize("name", ["a.mp4", "a.mcap", "a.aedat4", "a.png", "a.json"])
@pytest.mark.parametrize("content", [b"", b"[1]", b"\x89MCAP0\r\n\x01" + b"\xff" * 20])
def test_a_file_that_is_no_output_has_none(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_provenance(tmp_path / name) is None


def test_a_figure_records_its_methods_its_frame_and_its_crop(app, take, tmp_path):
    model = find_model("efsr-net", 4, "live")
    words = "--model", "edi", "--model", model.folder, "--frame", 1, "--crop", "8,8,24,24"
    app("figure", take, "-o", tmp_path / "a.png", *words).ok()
    found = provenance(app, tmp_path / "a.png")
    assert found["methods"][model.folder.name]["sha256"] == model.card.sha256[WEIGHTS]
    assert (found["range"]["first"], found["layout"]["crop"]) == (1, "8,8,24,24")
    assert str(model.folder.parent) not in json.dumps(found)
