"""Finds the model that a user asks for."""

from pathlib import Path

from evlive.errors import EvliveError
from evlive.models.architectures import NETWORKS, PAPER, SIZES
from evlive.models.card import Model

SHIPPED = Path(__file__).with_name("weights")
BICUBIC = "bicubic"
EDI = "edi"
BASELINES = BICUBIC, EDI  # they have no weights
SCALES = 2, 4, 8
DEFAULT_SCALE = 4


def folder_name(network: str, size: str, scale: int) -> str:
    """The name of a shipped model's folder, and of the recipe that trains it."""
    trained_scale = scale if size == PAPER else max(scale, DEFAULT_SCALE)  # the others derive x2
    return f"{NETWORKS[network].prefix}-{size}-x{trained_scale}"


def has_weights(network: str, size: str, scale: int) -> bool:
    return (SHIPPED / folder_name(network, size, scale)).is_dir()


def shipped_sizes() -> list[str]:
    return [size for size in SIZES if any(has_weights(n, size, DEFAULT_SCALE) for n in NETWORKS)]


def largest_size(name: str, scale: int | None) -> str | None:
    """Of a network's shipped sizes. A model's folder has only its own."""
    scale = scale or DEFAULT_SCALE
    sizes = [size for size in SIZES if name in NETWORKS and has_weights(name, size, scale)]
    return sizes[-1] if sizes else None


def shipped_models() -> list[Model]:
    return [Model.open(folder) for folder in sorted(SHIPPED.iterdir()) if folder.is_dir()]


def checked_scale(scale: int | None) -> int:
    if scale not in (None, *SCALES):
        raise EvliveError(f"the scale must be 2, 4 or 8, not {scale}")
    return scale or DEFAULT_SCALE


def check_is_network(name: str) -> None:
    """For a command that has no use for a method without weights."""
    if name not in NETWORKS and not Path(name).is_dir():
        raise EvliveError(f"{name} is no network; give {', '.join(NETWORKS)} or a model's folder")


def find_model(name: str, scale: int | None, size: str | None, on_gpu: bool = False) -> Model:
    """`name` is a network's, or a model's folder."""
    if name not in NETWORKS:
        if not Path(name).is_dir():
            known = ", ".join([*NETWORKS, *BASELINES])
            raise EvliveError(
                f"no model {name}; give {known}, a model's folder or FILE.py:function"
            )
        model = Model.open(Path(name)).nearest_to(scale)
        for option, asked, own in (
            ("scale", scale, model.card.scale),
            ("size", size, model.card.size),
        ):
            if asked not in (None, own):
                raise EvliveError(
                    f"the model {name} has {option} {own}, not {asked}; leave out --{option}"
                )
        return model
    scale = checked_scale(scale)
    size = size or ("base" if on_gpu and has_weights(name, "base", scale) else "live")
    folder = folder_name(name, size, scale)
    if not has_weights(name, size, scale):
        raise EvliveError(
            f"{name} {size} x{scale} has no weights; train them with "
            f"`evlive-train train {folder} --data FOLDER -o runs`, "
            f"then pass --model runs/{folder}/model"
        )
    return Model.open(SHIPPED / folder).nearest_to(scale)
