import inspect
import re
from datetime import timedelta

import dv_processing as dv
import pytest

import evlive
from evlive.cameras import davis
from evlive.cameras.choice import open_camera
from evlive.cameras.health import HealthWatch
from evlive.cameras.settings import CameraSettings
from evlive.packets import Frame, Notice
from tests.support.davis import REAL, Davis, Descriptor, Hardware
from tests.support.files import filmed, random_events


def next_of(packets, kind):
    return next(each for each in packets if isinstance(each, kind))


@pytest.fixture
def record(app, tmp_path):
    return lambda *options: app(
        "record", "-o", tmp_path / "a.aedat4", "--overwrite", "--duration", 0.05, *options
    )


def test_the_stand_in_has_the_real_names_and_signatures():
    methods = {
        name: each
        for name, each in inspect.getmembers(Davis, inspect.isfunction)
        if name == "__init__" or name[0] != "_"
    }
    assert len(methods) > 20
    for name, method in methods.items():
        ours = list(inspect.signature(method).parameters)
        overloads = [
            re.findall(r"(\w+): [^\d]", each)
            for each in re.findall(rf"{name}\((.*)\) ->", getattr(REAL, name).__doc__)
        ]
        assert any(
            each[: len(ours)] == ours and set(each[len(ours) :]) <= {"deviceLogLevel"}
            for each in overloads
        ), name
    assert all(
        hasattr(dv.io.camera.USBDevice.DeviceDescriptor, name) for name in vars(Descriptor(""))
    )


def test_the_real_library_lists_cameras(monkeypatch):
    monkeypatch.setattr(dv.io.camera, "DAVIS", REAL)
    assert [each.serial for each in davis.plugged_in()] == [
        each.serialNumber for each in REAL.findDevices()
    ]


def test_a_camera_is_chosen_by_model_or_serial(desk, record):
    desk.append(Hardware("DAVIS240C", "84010001"))
    record("--camera", "davis346").refused("no camera davis346", "davis240c", "84010001")
    desk.append(Hardware())
    for wanted, size in (
        ("davis346", (346, 260)),
        ("DAVIS240C", (240, 180)),
        ("00000123", (346, 260)),
    ):
        with open_camera(wanted) as camera:
            assert camera.info.size == size


def test_without_a_camera_the_simulated_one_is_not_recorded_instead(record):
    record().refused("plug it in")


def test_settings_come_from_a_profile_the_command_line_and_the_api(desk, record, tmp_path):
    desk.append(Hardware())
    saved = CameraSettings(auto_exposure=True, frame_interval_ms=50, biases={"Off": (4, 1)})
    saved.save(tmp_path / "lab.toml")
    assert CameraSettings.load(tmp_path / "lab.toml") == saved
    record(
        "--profile",
        tmp_path / "lab.toml",
        "--exposure",
        2.5,
        "--bias",
        "on=5,200",
        "--activity-filter",
        1,
    ).ok()
    expected = {
        "auto": False,
        "exposure": timedelta(microseconds=2500),
        "interval": timedelta(milliseconds=50),
        "activity": 4,
        "refractory": 0,
    }
    assert desk[0].settings == expected | {"On": (5, 200), "Off": (4, 1)}
    frames = evlive.upscale(
        camera="davis346", model="bicubic", settings=evlive.CameraSettings(refractory_filter_ms=0.5)
    )
    assert next(frames).image.shape == (1040, 1384)
    frames.close()
    assert desk[0].settings["refractory"] == 2


def test_a_setting_that_the_model_lacks_is_refused_but_not_fatal(desk, record):
    desk.append(Hardware("DAVIS240C"))
    said = record("--bias", "ADCComparator=1,1", "--activity-filter", 2, "--exposure", 3).ok().err
    assert "no bias ADCComparator" in said and "activity filter" in said
    assert desk[0].settings["exposure"] == timedelta(milliseconds=3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no settings"),
        ("exposure = 5", "unknown key exposure"),
        ("exposure_ms = 5000", "between"),
        ("exposure_ms = 2,5", "line 1"),
        ("format_version = 2", "newer"),
    ],
)
def test_a_bad_profile_names_its_fault(record, tmp_path, text, cause):
    (tmp_path / "lab.toml").write_text(text)
    record("--profile", tmp_path / "lab.toml").refused("lab.toml", cause)


def test_an_unplugged_camera_comes_back_with_its_settings(desk):
    desk.append(Hardware())
    with open_camera("davis346", CameraSettings(exposure_ms=7)) as camera:
        packets = camera.packets()
        next_of(packets, Frame)
        desk[0].plugged = False
        assert next_of(packets, Notice).kind == "unplugged"
        desk[0].plugged = True
        assert next_of(packets, Notice).kind == "reconnected"
        next_of(packets, Frame)
    assert desk[0].settings["exposure"] == timedelta(milliseconds=7)


def test_resets_gaps_and_stalls_are_noticed():
    watch, frames = HealthWatch(0), filmed()[::2]

    def kinds(packets, now):
        return [notice.kind for packet in packets for notice in watch.check(packet, now)]

    assert kinds(frames[:4], 0.1) == []
    assert kinds(frames[6:], 0.2) == ["gap"]
    assert kinds(frames[:3], 0.3) == ["clock reset"]
    assert kinds([random_events(5), random_events(5, 900_000, 910_000)], 0.4) == ["gap"]
    assert kinds([random_events(5, 1_900_000, 1_910_000)], 1.4) == []  # a still scene
    assert [[each.kind for each in watch.idle(now)] for now in (2, 4, 5)] == [[], ["stall"], []]


def test_frames_that_auto_exposure_slows_are_no_gap():
    watch = HealthWatch(0)
    image = filmed(frames=1)[0].image
    start_us = 0
    for exposure_us in 1000, 1000, 1000, 14_000, 14_000, 60_000, 1000, 1000:
        assert not list(watch.check(Frame(image, start_us, exposure_us), 0))
        start_us += exposure_us + 11_000


def test_a_profile_replaces_a_file_only_when_told_to(tmp_path):
    (path := tmp_path / "lab.toml").write_text("precious")
    with pytest.raises(evlive.EvliveError, match="exists"):
        CameraSettings(frame_interval_ms=0).save(path)
    assert path.read_text() == "precious"
    CameraSettings(frame_interval_ms=0).save(path, overwrite=True)
    assert CameraSettings.load(path).frame_interval_ms == 0
