"""A cached index never changes what a recording gives."""

import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from evlive.errors import EvliveError
from evlive.recordings import cache
from tests.support.files import SIZE
from tests.support.formats import WRITERS, assert_is, everything, take, write_text


@pytest.fixture(autouse=True)
def everything_is_cached(monkeypatch):
    monkeypatch.setattr(cache, "MIN_CACHED_BYTES", 0)


def cache_files():
    return sorted(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.npz"))


def test_no_flipped_bit_and_no_cut_of_a_cache_file_is_believed(tmp_path, monkeypatch):
    (source := tmp_path / "source").touch()
    cache.cached([source], "numbers", lambda _: {"numbers": np.arange(3)}, None)
    (path,) = cache_files()
    intact = path.read_bytes()
    assert cache.cached([source], "numbers", None, None)["numbers"].tolist() == [0, 1, 2]
    monkeypatch.setattr(cache, "_store", lambda *_: None)
    number = int.from_bytes(intact)
    flipped = [(number ^ 1 << bit).to_bytes(len(intact)) for bit in range(8 * len(intact))]
    for damaged in *flipped, intact[:-1], intact[:20], b"":
        monkeypatch.setattr(Path, "read_bytes", lambda _, data=damaged: data)
        assert cache.cached([source], "numbers", lambda _: {"rebuilt": 1}, print) == {"rebuilt": 1}


@pytest.mark.parametrize("name", ["bag", "text"])
def test_a_damaged_index_is_rebuilt_once(tmp_path, name):
    path = WRITERS[name](tmp_path / "take", take(), SIZE)
    everything(path)
    (index,) = cache_files()
    data = bytearray(index.read_bytes())
    data[data.index(b"'shape': (") + 10] ^= 1  # the number of packets
    index.write_bytes(data)
    for is_rebuilt in True, False:
        fractions = []
        assert_is(everything(path, progress=fractions.append), take(), name == "bag")
        assert bool(fractions) == is_rebuilt


def test_images_may_arrive_after_the_first_opening(tmp_path):
    folder = write_text(tmp_path / "take", take(), SIZE)
    shutil.move(folder / "images", tmp_path)
    with pytest.raises(EvliveError, match=r"frame_00000000\.png does not exist"):
        everything(folder)
    shutil.move(tmp_path / "images", folder)
    assert_is(everything(folder), take(), False)


def test_the_bit_depth_follows_images_that_are_replaced(tmp_path):
    folder = write_text(tmp_path / "take", take(), SIZE)
    originals = {path: cv2.imread(path, 0) for path in (folder / "images").iterdir()}
    for factor in 4, 16:
        for path, image in originals.items():
            cv2.imwrite(path, image.astype(np.uint16) * factor)
        assert_is(everything(folder), take(), False)
