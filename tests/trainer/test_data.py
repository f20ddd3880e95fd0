import shutil

import numpy as np
import pytest
import torch.nn.functional as F

from evlive.errors import EvliveError
from evlive.models.networks.geometry import warp_folded
from evlive.models.recipe import EventRecipe
from evlive.packets import make_events
from tests.support.files import filmed, sweep
from trainer.data.batches import Batches
from trainer.data.clips import SensorClips, encode_clip
from trainer.data.library import Library
from trainer.data.reduced import merge_events
from trainer.recipe import DataRecipe, ModelRecipe, Recipe

RECIPE = EventRecipe(voxel_bins=5, exposure_bins=True, flow="fast")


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


def test_flow_stays_true_in_crops_that_move_and_turn():
    scene = sweep(4)
    clip = encode_clip(
        filmed(scene, 4, 2000), [scene.truth(k) for k in range(4)], RECIPE, 4, "slow"
    )
    recipe = Recipe(
        ModelRecipe("evtexture++", "live", 4), DataRecipe(pool_clips=1), batch=48, crop=32, frames=2
    )
    batches = Batches(lambda rng: clip, recipe, 0, 0)
    batch = batches.at(0)
    moved = F.pixel_shuffle(warp_folded(batch.truth[:, 0], batch.inputs[1]["flow"] / 2, 8), 8)
    assert {lane.orientation for lane in batches.lanes[0]} == set(range(8))
    assert (moved - batch.truth[:, 1])[..., 24:-24, 24:-24].abs().mean(dim=(1, 2, 3)).max() < 0.02


def test_clipped_clips_keep_the_shadows_in_their_truth(data):
    make = SensorClips(
        Library.scan([data]),
        DataRecipe(clip_side=32, clip_frames=2, clipped_share=1),
        RECIPE,
        4,
        only="slow",
    )
    clip = make(np.random.default_rng(0))
    assert (clip.truth < clip.tensors["frame"].min() - 0.02).mean() > 0.02


def test_a_swaying_clip_joins_up_with_itself(data):
    make = SensorClips(
        Library.scan([data]), DataRecipe(clip_side=32, clip_frames=7), RECIPE, 4, only="sway"
    )
    clip = make(np.random.default_rng(0))
    assert [clip.index_at(k) for k in range(5, 14)] == [5, 6, 1, 2, 3, 4, 5, 6, 1]
    assert np.allclose(clip.truth[0], clip.truth[-1], atol=2e-3)
    assert not np.allclose(clip.truth[0], clip.truth[2], atol=2e-2)


def test_merged_pixels_integrate_and_fire():
    polarity = [1, 1, 1, 0, 1, 1, 1, 0, 0, 0, 0, 0]
    events = make_events(range(12), [2, 3] * 6, [0, 0, 1, 1] * 3, polarity)
    assert merge_events(events, (2, 1), 2).tolist() == [(5, 1, 0, 1), (11, 1, 0, 0)]
