import json

import pytest

from tests.support.commands import finish, python, start
from tests.support.davis import BUSY_ERROR, Hardware
from tests.support.files import CAMERA, events_in, filmed, write


def test_info_gives_streams_sizes_rates_exposure_and_damage(app, take, tmp_path):
    (cut := tmp_path / "cut.aedat4").write_bytes(take.read_bytes()[:-1500])
    whole, damaged = json.loads(app("info", take, cut, "--json").ok().out)
    events, frames = whole["streams"][:2]
    assert (whole["cameras"], whole["damage"], len(damaged["damage"])) == ([CAMERA], [], 1)
    assert (events["count"], events["size"]) == (len(events_in(filmed())), [64, 48])
    assert (frames["count"], frames["rate_hz"], frames["exposure_us"]["median"]) == (8, 25, 10_000)
    outcome = app("info", tmp_path / "none.aedat4", take)
    outcome.refused("does not exist")
    assert "8 frames, 64x48 8-bit grey, 25.0 a second, exposure 10 ms" in outcome.out


def test_a_name_cannot_drive_the_terminal(app, tmp_path):
    assert "\x1b" not in app("info", write(tmp_path / "a\x1b[2J.aedat4", filmed(frames=1))).ok().out


def test_bench_times_every_stage_against_its_references(app, take):
    report = json.loads(app("bench", take, "--json", "--backend", "cpu").ok().out)
    assert [each["model"] for each in report["results"]] == [
        "evtexture++ live x4",
        "efsr-net live x4",
    ]
    for result in report["results"]:
        assert set(result["times"]) == {
            "read and window",
            "tensors",
            "network",
            "image",
            "whole",
            "plain",
            "yardstick",
        }
        assert all(0 < each["median_ms"] <= each["p99_ms"] for each in result["times"].values())
    assert report["peak_window"]["yardsticks"] > 0


def test_doctor_names_a_cure_for_each_fault(app, desk):
    desk.append(Hardware(error=BUSY_ERROR))
    lines = {line[3:22].strip(): line for line in app("doctor").ok().out.splitlines()}
    assert list(lines) == [
        "camera",
        "USB permission",
        "display",
        "GPU and driver",
        "back end tensorrt",
        "back end cuda",
        "back end cpu",
    ]
    assert lines["camera"].startswith("--") and "close the program" in lines["camera"]
    assert lines["back end cpu"].startswith("ok") and "offscreen" in lines["display"]


@pytest.mark.parametrize(
    "words",
    [
        ["export"],
        ["export", "-o", "x"],
        ["--scale", "3"],
        ["--duration", "nan"],
        ["a.aedat4", "--frame-interval", "5"],
        ["--bias", "On"],
    ],
)
def test_a_wrong_call_gets_one_line_and_status_two(app, words):
    app(*words).refused("--help", status=2)


@pytest.mark.parametrize("package", ["evlive.cli.main", "trainer.cli", "calibration.cli"])
def test_help_imports_nothing_heavy(package):
    code = (
        f"import atexit, sys, {package} as m; atexit.register(lambda: "
        "print('numpy' in sys.modules)); m.main(['--help'])"
    )
    assert finish(python("-c", code)).ok().out.endswith("False\n")


def test_the_viewer_streams_from_the_vendors_class_and_writes_its_stats(tmp_path):
    finish(
        start(
            "--camera", "davis346", "--duration", 2, "--stats", tmp_path / "s.json", stand_in=True
        )
    ).ok()
    stats = json.loads((tmp_path / "s.json").read_text())
    assert stats["frames_in"] >= stats["frames_shown"] > 0 and stats["latency_ms_p99"] > 0
    assert stats["source"] == CAMERA and stats["backend"] in ("cpu", "cuda", "tensorrt")


def test_the_viewer_fails_with_one_line(app, take, monkeypatch):
    app("--camera", "davis346").refused("no camera davis346")
    app(take, "--stats", take).refused("would replace")
    finish(start(take, "--size", "paper")).refused("has no weights")
    for name in "QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    app(take).refused("no display", "export")


def test_benchs_table_times_the_rows_that_are_asked_for(app, take):
    words = "undistort", "two-way", "1 ms", "seek", "to .mkv", "info"
    said = app("bench", take, "--json", "--model", "bicubic", "--table", *words).ok()
    rows = {row["name"]: row for row in json.loads(said.out)["rows"]}
    assert len(rows) == len(words)
    assert "second direction" in rows.pop("file to array, --two-way")["failure"]
    assert all(row.keys() == {"name", "unit", "ms", "yardsticks"} for row in rows.values())
    app("bench", take, "--model", "bicubic", "--table", "nothing").refused("no row")
