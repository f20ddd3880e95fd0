"""LPIPS (Zhang et al., 2018) on VGG-16, without torchvision."""

import os
from importlib.util import find_spec
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from evlive.errors import EvliveError, import_extra, one_line
from evlive.models.networks.spynet import DEVIATION, MEAN

VGG_REPOSITORY = "timm/vgg16.tv_in1k"
STAGES = (64, 2), (128, 2), (256, 3), (512, 3), (512, 3)  # width, convolutions


class Lpips(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        self._taps, inputs = [], 3
        for width, count in STAGES:
            for _ in range(count):
                layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU()]
                inputs = width
            self._taps.append(len(layers) - 1)
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[:-1])
        self.linear = nn.ParameterList(torch.ones(1, width, 1, 1) for width, _ in STAGES)
        self.requires_grad_(False)

    @classmethod
    def pretrained(cls) -> "Lpips":
        """VGG's weights are downloaded once; the linear layers' come with the `lpips` package."""
        package = find_spec("lpips")  # importing it would import torchvision
        if package is None or package.origin is None:
            raise EvliveError(
                "LPIPS needs a file of the lpips package: pip install --no-deps lpips"
            )
        network = cls()
        vgg = {
            name: each
            for name, each in load_file(_download_vgg()).items()
            if name.startswith("features.")
        }
        linear = torch.load(
            Path(package.origin).parent / "weights/v0.1/vgg.pth", "cpu", weights_only=True
        )
        network.load_state_dict(
            vgg | {f"linear.{k}": linear[f"lin{k}.model.1.weight"] for k in range(len(STAGES))}
        )
        return network

    def forward(self, images: Tensor, ground_truth: Tensor) -> Tensor:
        """Two (N, 1 or 3, H, W) batches between 0 and 1 -> (N,) distances."""
        mean, deviation = (images.new_tensor(each).view(1, 3, 1, 1) for each in (MEAN, DEVIATION))
        both = (torch.cat([images, ground_truth]) - mean) / deviation
        distance, weights = images.new_zeros(len(images)), iter(self.linear)
        for index, layer in enumerate(self.features):
            both = layer(both)
            if index in self._taps:
                ours, theirs = nn.functional.normalize(both, dim=1, eps=1e-10).chunk(2)
                distance = distance + (next(weights) * (ours - theirs).square()).sum(1).mean((1, 2))
        return distance


def _download_vgg() -> str:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    hub = import_extra("huggingface_hub", "train")
    try:
        return str(hub.hf_hub_download(VGG_REPOSITORY, "model.safetensors"))
    except Exception as error:  # the hub's client raises its own kinds and its HTTP library's
        raise EvliveError(
            f"LPIPS needs {VGG_REPOSITORY}, which did not download: {one_line(error)}"
        ) from error
