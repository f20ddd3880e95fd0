"""What holds for every back end. With a GPU, `pytest -m gpu` runs it on the hardware."""

import numpy as np
import pytest
import torch

from evlive.backends.base import Graph
from evlive.backends.choice import BACKENDS
from evlive.backends.self_check import self_check
from evlive.errors import EvliveError
from evlive.images import unfolded
from evlive.models.catalogue import find_model, shipped_models
from evlive.models.networks.building import load_network
from tests.support.files import SIZE, filmed, psnr, sweep, truth_of
from tests.support.networks import as_clip, encoded, levels

ON_HARDWARE = [
    pytest.param((name, False), marks=pytest.mark.gpu, id=f"{name}-hardware")
    for name in ("tensorrt", "cuda")
]


@pytest.fixture(params=[*(pytest.param((name, True), id=name) for name in BACKENDS), *ON_HARDWARE])
def kind(request):
    name, pretend = request.param
    if pretend:
        request.getfixturevalue("pretend_gpu")
    else:
        try:
            BACKENDS[name].precisions()
        except EvliveError as error:
            pytest.skip(str(error))
    return BACKENDS[name]


def run(backend, steps):
    backend.reset(steps[0]["frame"])
    block = 1 if backend.unfolds else backend.graph.model.card.unfold
    return np.array([unfolded(backend.step(step), block)[..., 0] for step in steps])


def test_a_result_lasts_while_the_next_step_runs(kind):
    model = find_model("evtexture++", 4, "live")
    first, second = encoded(filmed(sweep(2), 2), model.card.recipe)
    backend = kind(Graph(model, SIZE))
    backend.reset(first["frame"])
    result = backend.step(first)
    kept = result.copy()
    backend.start_step(second)
    assert (backend.finish_step() != kept).any() and (result == kept).all()


@pytest.mark.parametrize("name", ["evtexture++", "efsr-net"])
def test_a_sequence_agrees_with_torch_and_a_reset_forgets(kind, name):
    model = find_model(name, 4, "live")
    steps, backend = encoded(filmed(sweep(2), 6), model.card.recipe), kind(Graph(model, SIZE))
    with torch.no_grad():
        expected = levels(load_network(model).run_clip(as_clip(steps))[0][0, :, 0])
    first = run(backend, steps)
    assert np.abs(first - expected).max() <= 1 and np.mean(first != expected) < 0.01
    assert (run(backend, steps) == first).all()


@pytest.mark.parametrize("model", shipped_models(), ids=lambda model: model.folder.name)
def test_every_shipped_model_passes_its_self_check_at_the_fastest_precision(kind, model):
    assert kind.precisions()[0] in model.card.precisions
    self_check(kind, model, kind.precisions()[0])


@pytest.mark.parametrize("name", ["evtexture++", "efsr-net"])
def test_sixteen_bits_stay_within_a_twentieth_of_a_decibel(kind, name):
    model = find_model(name, 4, "live")
    backends = [kind(Graph(model, SIZE, precision)) for precision in ("fp32", kind.precisions()[0])]
    heavy = {"on_threshold": 0.08, "off_threshold": 0.08, "background_hz": 100}
    for scene, faults in (sweep(gain=0.1), {}), (sweep(gain=2.5), {}), (sweep(8), heavy):
        steps = encoded(filmed(scene, 5, 24_000, **faults), model.card.recipe)
        wide, narrow = (
            np.mean([psnr(image, truth_of(scene, k)) for k, image in enumerate(run(each, steps))])
            for each in backends
        )
        assert abs(wide - narrow) < 0.05
