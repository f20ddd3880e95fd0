import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from evlive.errors import EvliveError
from evlive.models.networks.building import build_network, shape_of
from evlive.models.networks.geometry import warp_folded
from evlive.models.recipe import ALL_CLEANING, EventRecipe
from evlive.packets import make_events
from tests.support.files import filmed, sweep
from trainer.data.batches import TURNS, Batches
from trainer.data.clips import encode_clip
from trainer.data.library import Library
from trainer.data.loader import NumberedClips
from trainer.data.pool import Pool
from trainer.data.reduced import merge_events
from trainer.data.rehearsed import RehearsedClips
from trainer.data.simulated import KINDS, SimulatedClips
from trainer.recipe import DataRecipe, ModelRecipe, Recipe

RECIPE = EventRecipe(voxel_bins=5, exposure_bins=True, flow="fast")
SQUARE = 48, 48


def test_sequences_are_told_from_photos_and_the_split_shares_nothing(data, tmp_path):
    library = Library.scan([data])
    assert (len(library.photos), sorted(each.length for each in library.footage)) == (3, [7, 10])
    training, validation = library.split()
    assert validation.photos and validation.footage
    assert not {*training.photos, *training.footage} & {*validation.photos, *validation.footage}
    for index in range(9):  # numbered as DIV2K numbers its photos
        shutil.copy(library.photos[index % 3], tmp_path / f"{index:04}.png")
    assert len(Library.scan([tmp_path]).photos) == 9
    with pytest.raises(EvliveError, match="not a folder"):
        Library.scan([tmp_path / "none"])


def batches_of(clip, **recipe):
    data = DataRecipe(clip_side=48, clip_frames=len(clip.outline), pool_clips=1, clips_per_step=0)
    model = ModelRecipe("evtexture++", "live", 4)
    return Batches(
        lambda rng: clip, Recipe(model, data, crop=32, **recipe), torch.device("cpu"), 0, 0
    )


def swept_clip(packets=None):
    scene = sweep(4, SQUARE)
    packets = packets or filmed(scene, 4, 2000, SQUARE)
    return encode_clip(packets, [scene.ground_truth(k) for k in range(4)], RECIPE, 48, "slow")


def test_flow_and_frames_stay_true_in_crops_that_move_and_turn():
    batches = batches_of(swept_clip(), batch=6, frames=2)
    headings = set()
    for turn in range(TURNS):
        planes = batches.at(turn).planes
        ground_truth = F.pixel_shuffle(planes["truth"], 8)
        moved = F.pixel_shuffle(warp_folded(ground_truth[0], planes["flow"][1] / 2, 8), 8)
        assert (moved - ground_truth[1])[..., 24:-24, 24:-24].abs().mean(dim=(1, 2, 3)).max() < 0.02
        assert (F.avg_pool2d(ground_truth[1], 4) - planes["frame"][1]).abs().mean() < 0.01
        headings.add(tuple((40 * planes["smear"][1].mean((0, 2, 3))).round().tolist()))
    assert len(headings) == TURNS


def test_training_starts_afresh_where_the_engine_does():
    before = filmed(sweep(4, SQUARE), 2, 2000, SQUARE)
    after = filmed(sweep(4, SQUARE, seed=1), 2, 2000, SQUARE, first=2)
    planes = batches_of(swept_clip(before + after), batch=1, frames=4).at(0).planes
    assert planes["restart"].flatten().tolist() == [1, 0, 1, 0]
    assert planes["smear"][1].any() and not planes["flow"][2].any()


def test_the_pool_gives_each_number_its_own_clip_as_the_ring_goes_round():
    def numbered(rng):
        return replace(clip, outline=replace(clip.outline, sharpen=rng.random()))

    clip = swept_clip()
    clips = NumberedClips(numbered, (0,))
    pool = Pool(
        clips, DataRecipe(clip_side=48, clip_frames=4, pool_clips=3), torch.device("cpu"), 0
    )
    for number in 1, 0, 4, 3, 5:
        assert pool.outline(number, 0).sharpen == clips[number].outline.sharpen
    assert len(pool.tables["frame"]) == 3


def test_every_kind_of_camera_films_a_finite_clip_whose_truth_matches_its_frames(data):
    recipe = replace(RECIPE, sharpen=True, cleaning=ALL_CLEANING)
    make = SimulatedClips(Library.scan([data]), DataRecipe(clip_side=32, clip_frames=3), recipe, 4)
    clips = [make(np.random.default_rng(seed)) for seed in range(60)]
    for clip in clips:
        assert all(np.isfinite(planes).all() for planes in clip.planes.values())
        if clip.outline.kind in ("still", "sway", "slow"):  # fast motion smears glare over a frame
            ground_truth, frames = (
                clip.planes[name].mean(dtype=float) for name in ("truth", "frame")
            )
            if (clip.planes["truth"] > 0.99).mean() < 0.5:
                assert ground_truth == pytest.approx(frames, abs=0.01)
            else:  # white clips more light from a sharp picture than from a blurred one
                assert ground_truth < frames
    assert {0, 1} < {clip.outline.sharpen for clip in clips}
    assert {clip.outline.kind for clip in clips} == {*KINDS, "still", "footage"}


def test_a_rehearsed_clip_has_the_teachers_result_for_its_ground_truth(data):
    untrained = build_network("efsr-net", shape_of("efsr-net", "live"), 4)  # it draws bicubic
    small = DataRecipe(clip_side=32, clip_frames=3)
    make = SimulatedClips(Library.scan([data]), small, untrained.recipe, 4, only="slow")
    for share in 0, 1:
        planes = RehearsedClips(make, make, untrained, share)(np.random.default_rng(0)).planes
        frames, targets = (torch.from_numpy(planes[name]).float() for name in ("frame", "truth"))
        difference = F.interpolate(frames, scale_factor=4, mode="bicubic") - targets
        assert (difference.abs().max() < 1e-3) == bool(share)


def test_clipped_clips_keep_the_shadows_in_their_truth(data):
    make = SimulatedClips(
        Library.scan([data]),
        DataRecipe(clip_side=32, clip_frames=2, clipped_share=1),
        RECIPE,
        4,
        only="slow",
    )
    clip = make(np.random.default_rng(0))
    assert (clip.planes["truth"] < 0.9 * clip.planes["frame"].min()).mean() > 0.02


def test_a_swaying_clip_joins_up_with_itself(data):
    no_dropped_frames = DataRecipe(clip_side=32, clip_frames=7, tidy_share=1)
    make = SimulatedClips(Library.scan([data]), no_dropped_frames, RECIPE, 4, only="sway")
    clip = make(np.random.default_rng(0))
    assert [clip.outline.index_at(k) for k in range(5, 14)] == [5, 6, 1, 2, 3, 4, 5, 6, 1]
    assert np.allclose(clip.planes["truth"][0], clip.planes["truth"][-1], atol=2e-3)
    assert not np.allclose(clip.planes["truth"][0], clip.planes["truth"][2], atol=2e-2)


def test_merged_pixels_integrate_and_fire():
    polarity = [1, 1, 1, 0, 1, 1, 1, 0, 0, 0, 0, 0]
    events = make_events(range(12), [2, 3] * 6, [0, 0, 1, 1] * 3, polarity)
    assert merge_events(events, (2, 1), 2).tolist() == [(5, 1, 0, 1), (11, 1, 0, 0)]
