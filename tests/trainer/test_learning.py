import copy

import pytest
import torch
import torch.nn.functional as F

from evlive.models.networks.building import build_network, shape_of
from evlive.models.networks.network import initial_state
from trainer.data.batches import Batch
from trainer.losses import LogMse
from trainer.process_group import ProcessGroup
from trainer.recipe import ModelRecipe, OptimiserRecipe, Recipe
from trainer.soap import Soap
from trainer.super_resolution import SuperResolutionTask

CPU = torch.device("cpu")


def fitted(make_step, steps):
    """Return the last error of a 1x1 convolution on badly scaled inputs, and its weight."""
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(6, 3, 1, bias=False)
    mixing = torch.linalg.qr(torch.randn(6, 6)).Q * torch.logspace(0, -2, 6)
    inputs = (torch.randn(200, 6) @ mixing.T)[..., None, None]
    wanted = F.conv2d(inputs, torch.randn(3, 6, 1, 1))
    step = make_step(layer.weight)
    for count in range(1, steps + 1):
        layer.zero_grad()
        error = F.mse_loss(layer(inputs), wanted)
        error.backward()
        step(count)
    return error.item(), layer.weight.detach()


def ours(name):
    def make_step(weight):
        optimiser = Soap([weight], OptimiserRecipe(name, weight_decay=0.01), CPU)
        optimiser.rate.fill_(0.03)
        return lambda count: (optimiser.step(), optimiser.refresh_if_due(count))

    return make_step


def test_adam_is_torchs_and_soap_is_ahead_of_it():
    def torchs(weight):
        optimiser = torch.optim.AdamW([weight], 0.03, (0.9, 0.99), weight_decay=0.01)
        return lambda count: optimiser.step()

    error, weight = fitted(ours("adam"), 150)
    assert torch.allclose(weight, fitted(torchs, 150)[1], atol=1e-4)
    assert fitted(ours("soap"), 150)[0] < error


def test_the_loss_minds_speckle_on_a_flat_area_more_than_the_same_beside_an_error():
    torch.manual_seed(0)
    ground_truth = torch.full((1, 1, 64, 64), 0.3)
    wrong = ground_truth + F.pad(0.1 * torch.randn(64, 32), (0, 32))
    speckle = 0.02 * torch.randn(64, 32)
    flat, beside = (
        LogMse(8, CPU)(
            F.pixel_unshuffle(wrong + F.pad(speckle, side), 8), F.pixel_unshuffle(ground_truth, 8)
        )
        for side in ((32, 0), (0, 32))
    )
    assert flat > beside + 0.1


class Lesson:
    def __init__(self):
        torch.manual_seed(0)
        self.network = build_network("evtexture++", shape_of("evtexture++", "live"), 4)
        model = ModelRecipe("evtexture++", "live", 4)
        recipe = Recipe(model, batch=2, crop=16, frames=3, mixed_precision=False)
        self.task = SuperResolutionTask(
            copy.deepcopy(self.network), recipe, None, list, ProcessGroup()
        )
        self.learner = self.task.learner
        shapes = self.network.recipe.shapes((16, 16)) | {"truth": (64, 8, 8)}
        self.planes = {name: torch.rand(3, 2, *shape) for name, shape in shapes.items()}
        self.planes["restart"] = torch.tensor([[1.0, 1], [0, 0], [0, 1]])[..., None, None, None]

    def learn(self, steps=1):
        planes = {name: each.to(self.learner.loss.device) for name, each in self.planes.items()}
        for step in range(steps):
            self.task.learn(Batch(planes, 0), step, 0)


def test_a_restart_in_a_step_gives_the_state_that_the_engine_starts_with():
    lesson = Lesson()
    lesson.learn()
    last = {name: each[-1] for name, each in lesson.planes.items()}
    _, afresh = lesson.network(last, initial_state(lesson.network.state, last["frame"]))
    difference = (lesson.task.carried["memory"][0].cpu() - afresh["memory"]).abs().amax((1, 2, 3))
    assert difference[0] > 0.1 and difference[1] < 5e-3


def test_a_batch_that_is_not_finite_spoils_no_weight():
    lesson = Lesson()
    lesson.planes["truth"][0, 0] = torch.inf
    lesson.learn(2)
    assert all(each.isfinite().all() for each in lesson.learner.average.parameters())


def test_what_is_not_usable_teaches_nothing():
    lessons = Lesson(), Lesson()
    for lesson in lessons:
        lesson.planes["usable"] = F.pad(torch.ones(3, 2, 1, 8, 4), (0, 4))
    hidden = lessons[1].planes["truth"][..., 4:]
    hidden.copy_(hidden.flip(2))
    for lesson in lessons:
        lesson.learn()
    assert lessons[0].learner.loss.item() == pytest.approx(lessons[1].learner.loss.item())


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_replayed_steps_learn_as_plain_ones_do(monkeypatch):
    replayed = Lesson()
    replayed.learn(12)
    monkeypatch.setattr("trainer.learner.Replayed", lambda work: work)
    plain = Lesson()
    plain.learn(12)
    assert replayed.learner.loss.item() == pytest.approx(plain.learner.loss.item(), abs=2e-3)
