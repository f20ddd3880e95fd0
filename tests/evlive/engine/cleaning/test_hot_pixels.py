import numpy as np
import pytest

from evlive.engine.cleaning.hot_pixels import HotClusterFinder
from evlive.engine.inputs import network_inputs
from evlive.models.recipe import EventRecipe
from evlive.packets import join_events, make_events, pick_events
from tests.support.files import EPOCH_US, SIZE, events_in, filmed, frames_in, sweep

CLUSTERS = {
    "pair": [(20, 20), (21, 20)],
    "block": [(x, y) for x in (20, 21, 22) for y in (20, 21, 22)],
    "in a corner": [(0, 0), (1, 0), (0, 1)],
    "at the end": [(63, 47), (62, 47), (63, 46)],
}
BUSY = filmed(sweep(4), 4, hot_fraction=0)


def last_tensors(packets, cleaning):
    recipe = EventRecipe(voxel_bins=5, stack_channels=3, exposure_bins=True, cleaning=cleaning)
    tensors = list(network_inputs(packets, recipe, SIZE))[-1].tensors
    return np.concatenate([tensors[name] for name in ("voxels", "stack", "exposure")])


@pytest.mark.parametrize("polarity", [[0], [1], [0, 1]])
@pytest.mark.parametrize("name", CLUSTERS)
def test_a_cluster_goes_from_a_busy_scene_where_the_recipe_asks(name, polarity):
    times = EPOCH_US + np.arange(-20_000, 130_000, 2000 // len(polarity))
    hot = [make_events(times, x, y, np.resize(polarity, len(times))) for x, y in CLUSTERS[name]]
    events = join_events([events_in(BUSY), *hot])
    packets = [pick_events(events, events["timestamp"].argsort()), *frames_in(BUSY)]
    x, y = np.transpose(CLUSTERS[name])
    assert not last_tensors(packets, ("hot clusters",))[:, y, x].any()
    assert last_tensors(packets, ())[:, y, x].any(axis=0).all()


def test_a_moving_scene_loses_hardly_a_pixel():
    lost = (last_tensors(BUSY, ("hot clusters",)) == 0) & (last_tensors(BUSY, ()) != 0)
    assert lost.any(axis=0).sum() <= 3


def test_a_thin_wire_that_moves_is_kept():
    net = np.zeros(SIZE[::-1], np.float32)
    net[:, 30] = 14
    assert not len(HotClusterFinder(SIZE).update(net, net))
