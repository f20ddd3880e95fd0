import cv2

from evlive.calibration_files.sensor import SensorCalibration
from tests.support.files import pngs, psnr, read, sweep, truth_of

SMALL = "--sensor", "32x24", "--frames", 3


def test_a_video_is_simulated_with_a_measured_sensor(trainer, tmp_path):
    video = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (256, 192), False
    )
    for index in range(4):
        video.write(truth_of(sweep(2), index))
    video.release()
    (tmp_path / "fine.json").write_text(SensorCalibration("", (64, 48), 0.1, 0.1).to_json())
    for name, options in ("usual", []), ("fine", ["--calibration", tmp_path / "fine.json"]):
        trainer(
            "simulate",
            tmp_path / "a.avi",
            "-o",
            tmp_path / f"{name}.aedat4",
            "--sensor",
            "64x48",
            *options,
        ).ok()
    (frames, events, _), truths = read(tmp_path / "usual.aedat4"), pngs(tmp_path / "usual-truth")
    assert len(frames) == len(truths) == 4 and psnr(truths[2], truth_of(sweep(2), 2)) > 30
    assert psnr(cv2.resize(truths[2], (64, 48), interpolation=cv2.INTER_AREA), frames[2].image) > 38
    assert len(read(tmp_path / "fine.aedat4")[1]) > 2 * len(events)


def test_a_stopped_take_leaves_nothing_in_the_way(trainer, data, tmp_path, monkeypatch):
    def stop(image):
        raise KeyboardInterrupt

    words = "simulate", data / "photo-0.png", "-o", tmp_path / "clip", *SMALL
    with monkeypatch.context() as patch:
        patch.setattr("trainer.simulate.png_bytes", stop)
        assert trainer(*words).status == 130
    assert not list(tmp_path.iterdir())
    trainer(*words).ok()
    assert len(pngs(tmp_path / "clip/truth")) == 3


def test_another_format_is_refused(trainer, data, tmp_path):
    trainer("simulate", data / "photo-0.png", "-o", tmp_path / "a.mp4", *SMALL).refused(".mp4")
