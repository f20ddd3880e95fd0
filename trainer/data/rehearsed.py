"""Clips that hold a network to what it already does, as in Li and Hoiem's learning without
forgetting. Against the true scene, the noise of small batches would wear a long training away."""

from dataclasses import dataclass, replace

import torch
from numpy.random import Generator

from evlive.models.networks.network import Network
from trainer.data.clips import GROUND_TRUTH, Clip, ClipMaker
from trainer.validation import results_of


@dataclass(frozen=True)
class RehearsedClips:
    new: ClipMaker
    usual: ClipMaker
    teacher: Network
    share: float  # of usual clips, whose ground truth is the teacher's result

    def __call__(self, rng: Generator) -> Clip:
        if rng.random() >= self.share:
            return self.new(rng)
        clip = self.usual(rng)
        if clip.outline.loops:  # a second lap should be better than the first
            return clip
        with torch.no_grad():
            (images,) = results_of(self.teacher, [clip], range(len(clip.outline)))
        return replace(clip, planes=clip.planes | {GROUND_TRUTH: images.half().numpy()})
