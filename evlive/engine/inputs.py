"""The engine's first half alone, for those who run a network themselves, as training does."""

from collections.abc import Iterable, Iterator

from evlive.engine.ring import DEFAULT_CAPACITY
from evlive.engine.tensors.encoder import Encoded, Encoder
from evlive.engine.timing.timing import AS_GIVEN, Timing
from evlive.engine.windows import Windower
from evlive.models.recipe import EventRecipe
from evlive.packets import Packet, Size


def network_inputs(
    packets: Iterable[Packet],
    recipe: EventRecipe,
    sensor: Size,
    timing: Timing = AS_GIVEN,
    capacity: int = DEFAULT_CAPACITY,
) -> Iterator[Encoded]:
    windower = Windower(sensor, recipe.event_count(sensor), timing, capacity=capacity)
    return map(Encoder(recipe).encode, windower.run(packets))
