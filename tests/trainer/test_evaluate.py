import csv
import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from evlive.models.catalogue import SHIPPED
from evlive.simulator.layers import Layer, LayeredScene
from tests.support.files import (
    SIZE,
    bicubic,
    filmed,
    frames_in,
    pngs,
    read,
    sweep,
    texture,
    truth_of,
    write,
)
from trainer import metrics

SCENE = sweep(3)
FRAMES = 11  # so that pictures numbered without zeros sort wrongly as text


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for name in "one", "two":
        save(folder / "set" / name / "truth", [truth_of(SCENE, k) for k in range(FRAMES)])
        write(folder / "set" / name / "recording.aedat4", filmed(SCENE, FRAMES, 25_000))
    return folder


@pytest.fixture
def evaluate(trainer, tmp_path):
    return lambda *words: trainer("evaluate", *words, "--no-lpips", "-o", tmp_path / "scores")


def save(folder, images):
    folder.mkdir(parents=True)
    for index, image in enumerate(images):
        cv2.imwrite(str(folder / f"frame {index}.png"), image)
    return folder


def scores_in(tmp_path):
    return json.loads((tmp_path / "scores/scores.json").read_text())


def enlarged_frames(clip, scale=4):
    return [bicubic(frame.image, scale) for frame in read(clip / "recording.aedat4")[0]]


def test_several_models_get_a_row_each_and_a_mean(evaluate, clips, tmp_path):
    folder = SHIPPED / "efsr-live-x4"
    methods = "--model", "edi", "--model", folder, "--model", "edi"
    table = evaluate(clips, *methods, "--frames", 3, "--sharpen", 0.1).ok().out
    scores = scores_in(tmp_path)
    assert list(scores["methods"]) == ["edi", "efsr-live-x4", "bicubic"]
    mean = scores["means"]["set"]
    assert mean["efsr-live-x4"]["gain"] > mean["edi"]["gain"] > mean["bicubic"]["gain"] == 0
    assert "set (mean)" in table and f"{mean['edi']['gain']:+.2f}" in table
    assert scores["clips"]["set/one"]["model"] == scores["clips"]["set/one"]["edi"]


def test_another_methods_pictures_are_scored_in_order_and_set_the_scale(evaluate, clips, tmp_path):
    for name, place in ("one", "set/one"), ("two", "two"):
        save(tmp_path / "truth" / place, enlarged_frames(clips / "set" / name, 2))
    evaluate(clips, "--model", tmp_path / "truth", "--every", 5).ok()
    for rows in scores_in(tmp_path)["clips"].values():
        assert rows["model"] == rows["bicubic"] != rows["truth"]


def test_pictures_that_do_not_fit_are_refused(evaluate, clips, tmp_path):
    one = clips / "set/one"
    short = save(tmp_path / "short", enlarged_frames(one)[1:])
    whole = save(tmp_path / "whole", enlarged_frames(one))
    evaluate(one, "--model", short).refused("has 10 pictures, but set/one has 11 frames")
    evaluate(one, "--model", whole, "--scale", 2).refused("is 256x192, but x2")
    evaluate(clips, "--model", whole).refused("no pictures of set/one")
    evaluate(tmp_path / "missing").refused("does not exist")
    assert not (tmp_path / "scores").exists()


def test_a_plain_recording_is_measured_against_bicubic(evaluate, clips, tmp_path):
    shutil.copy(clips / "set/one/recording.aedat4", tmp_path / "desk.aedat4")
    table = evaluate(tmp_path / "desk.aedat4", "--frames", 4).ok().out
    rows = scores_in(tmp_path)["clips"]["desk"]
    assert rows["evtexture++"]["edges"] > 1.2 and rows["evtexture++"]["matches"] > 8
    assert rows["bicubic"]["edges"] == rows["bicubic"]["grain"] == 1
    assert "psnr" not in table and pngs(tmp_path / "scores")[0].std() > 5


def test_only_an_earlier_evaluation_is_replaced(evaluate, clips, tmp_path):
    words = clips / "set/one", "--model", "bicubic", "--frames", 1
    evaluate(*words).ok()
    evaluate(*words).refused("exists", "--overwrite")
    evaluate(*words, "--overwrite").ok()
    for name in "evlive-scores.json", "scores.csv", "scores.tex":  # an earlier release had none
        (tmp_path / "scores" / name).unlink()
    evaluate(*words, "--overwrite").ok()
    edited = scores_in(tmp_path) | {"note": "mine"}
    (tmp_path / "scores/scores.json").write_text(json.dumps(edited))
    evaluate(*words, "--overwrite").refused("in the way")
    assert scores_in(tmp_path) == edited


def test_what_a_batch_wrote_is_scored_and_the_scores_say_how(app, evaluate, clips, tmp_path):
    app("export", clips, "-o", tmp_path / "batch", "--model", "bicubic", "--scale", 2).ok()
    evaluate(clips, "--model", tmp_path / "batch", "--frames", 2, "--event-offset", 1).ok()
    assert scores_in(tmp_path)["means"]["set"]["batch"]["gain"] == 0
    assert str(tmp_path.parent) not in (tmp_path / "scores/scores.json").read_text()
    for name in "scores", "scores/scores.json", "scores/crops.png":
        printed = app("info", tmp_path / name).ok().out
        assert "event_offset 1" in printed and "set/two timing: " in printed


def test_a_folder_of_frames_becomes_a_clip(trainer, clips, tmp_path):
    words = "-o", tmp_path / "clip", "--sensor", "64x48", "--frames", 3
    trainer("simulate", clips / "set/one/truth", *words).ok()
    assert np.array_equal(pngs(tmp_path / "clip/truth")[2], truth_of(SCENE, 2))


def test_measures_without_a_truth_tell_better_from_worse():
    sharp, later = (truth_of(sweep(size=(96, 96)), k) for k in (0, 1))
    soft = cv2.GaussianBlur(sharp, (0, 0), 3)
    noise = np.random.default_rng(0).normal(0, 30, sharp.shape)
    assert metrics.grain(soft + noise, soft, 4) > 3
    assert metrics.edges(sharp, soft, 4) > 1.5
    unrelated = truth_of(sweep(size=(96, 96), seed=1), 0)
    assert metrics.matches((sharp, later), soft, 4) > 5 * metrics.matches(
        (sharp, unrelated), soft, 4
    )
    blank = np.zeros_like(sharp)
    assert metrics.grain(blank, blank, 4) == metrics.edges(blank, blank, 4) == 1
    assert metrics.matches((blank, blank), blank, 4) == 0


def test_suffixes_and_a_function_are_rows_of_their_own_in_every_table(evaluate, clips, tmp_path):
    (tmp_path / "=my_way.py").write_text(
        "def nearest(frame, events): return frame.image.repeat(4, 0).repeat(4, 1)"
    )
    rows = ["evtexture++", "evtexture++:base", "evtexture++:no-events", "=my_way.py:nearest"]
    models = [word for row in [*rows[:3], tmp_path / rows[3]] for word in ("--model", row)]
    evaluate(clips / "set/one", *models, "--frames", 3).ok()
    scores = scores_in(tmp_path)
    gains = [scores["clips"]["set/one"][row]["gain"] for row in rows]
    assert gains[0] > gains[2] > 0 > gains[3] and gains[1] != gains[0]
    assert " base " in scores["methods"]["evtexture++:base"]
    with (tmp_path / "scores/scores.csv").open() as file:
        table = {row["method"]: row for row in csv.DictReader(file)}
    assert list(table) == [*rows[:3], f"'{rows[3]}", "bicubic", "truth"]
    assert float(table["evtexture++:base"]["gain"]) == gains[1]
    latex = (tmp_path / "scores/scores.tex").read_text()
    assert r" & =my\_way.py:nearest & $" in latex and f"${gains[0]:+.2f}$" in latex
    assert len({line.count("&") for line in latex.splitlines() if line.endswith(r"\\")}) == 1


def test_an_option_must_suit_some_row_and_a_suffix_its_own(evaluate, clips):
    evaluate(clips, "--model", "edi", "--sharpen", 0.5).refused("edi x4 cannot sharpen")
    evaluate(clips, "--model", "efsr-net:two-way").refused("no second direction")
    evaluate(clips, "--model", "edi:base").refused("no sizes")


def test_events_interpolate_a_vibration_better_than_flow(evaluate, tmp_path):
    shaken = Layer(texture(), 4, lambda time: (2 * np.sin(np.pi * time / 2), 0, 0, 0))
    path = write(tmp_path / "shaken.aedat4", filmed(LayeredScene([shaken], SIZE), 5, 2000))
    evaluate(path, "--model", "bicubic", "--interpolation").ok()
    assert scores_in(tmp_path)["clips"]["shaken"]["bicubic"]["vs_flow"] > 2


def test_every_nth_frame_is_withheld_and_the_worst_one_is_reported(evaluate, tmp_path):
    packets = filmed(frames=10)
    spoilt = frames_in(packets)[5]
    packets = [replace(each, image=each.image // 2) if each is spoilt else each for each in packets]
    path = write(tmp_path / "spoilt.aedat4", packets)

    def scores(period):
        words = "--model", "bicubic", "--withhold", period, "--overwrite"
        told = evaluate(path, *words).ok().err
        return scores_in(tmp_path)["clips"]["spoilt"]["bicubic"], told

    third, fourth = scores(3)[0], scores(4)[0]
    assert third["worst"] < 20 < 30 < fourth["worst"] <= fourth["interp"]
    assert third["interp"] > third["worst"] + 10 and third["vs_flow"] > third["worst_vs_flow"]
    none, told = scores(10)
    assert "interp" not in none and "too few frames" in told
    assert "2 or more" in evaluate(path, "--withhold", 1).err
