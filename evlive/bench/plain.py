"""The plain way, as a researcher would write it: eager torch, with voxels by index_add_."""

from collections.abc import Iterable, Iterator

import torch

from evlive.engine.tensors.encoder import Encoder
from evlive.engine.tensors.voxels import Columns
from evlive.engine.windows import Window
from evlive.models.card import Model
from evlive.models.networks.building import load_network
from evlive.models.networks.network import Named
from evlive.packets import Array, Size


class TorchColumns(Columns):
    def spread(self, start_us: int, end_us: int, grid: Array) -> None:
        time, pixel, sign = (torch.from_numpy(each) for each in (self.time, self.pixel, self.sign))
        inside = (time >= start_us - self.origin_us) & (time < end_us - self.origin_us)
        place = (
            (time[inside] - (start_us - self.origin_us))
            * (len(grid) - 1)
            / max(end_us - start_us, 1)
        )
        lower = place.floor().clamp(max=len(grid) - 2)
        index, flat = lower.long() * grid[0].size + pixel[inside], torch.from_numpy(grid).view(-1)
        flat.index_add_(0, index, sign[inside] * (1 - (place - lower)))
        flat.index_add_(0, index + grid[0].size, sign[inside] * (place - lower))


class TorchEncoder(Encoder):
    columns = TorchColumns


def plain_way(model: Model, windows: Iterable[Window], size: Size) -> Iterator[Array]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network, encoder = load_network(model).to(device), TorchEncoder(model.card.recipe)
    state: Named | None = None
    for window in windows:
        encoded = encoder.encode(window)
        inputs = {
            name: torch.from_numpy(each)[None].to(device) for name, each in encoded.tensors.items()
        }
        with torch.inference_mode():
            images, state = network.run_clip([inputs], None if encoded.restart else state)
            image = (255 * images[0, 0]).round().clamp(0, 255).byte().cpu().numpy()
        yield image[:, : size[1] * network.scale, : size[0] * network.scale]
