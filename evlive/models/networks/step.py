"""A network's step with flat arguments and an 8-bit image: what the ONNX graph and CUDA run."""

import torch
from torch import Tensor, nn

from evlive.models.networks.network import Network
from evlive.models.signature import Signature


class Step(nn.Module):
    def __init__(self, network: Network, signature: Signature, backward: bool = False) -> None:
        super().__init__()
        self.network, self._signature, self._backward = network, signature, backward

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self._signature.arguments, tensors, strict=True))
        state = {name: inputs.pop(name) for name in self._signature.state}
        if self._backward:
            features, state = self.network.look_back(inputs, state)
            result = features.float()
        else:
            image, state = self.network(inputs, state)
            # TensorRT takes 8 bits only as an output, so the cast comes last.
            result = (image * 255 + 0.5).clamp(0, 255).permute(0, 2, 3, 1).to(torch.uint8)
        return result, *(state[name].float() for name in self._signature.state)
