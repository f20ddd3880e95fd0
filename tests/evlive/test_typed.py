from typing import Literal

import pytest

from evlive.typed import parse


@pytest.mark.parametrize("kind", [int, Literal[2, 4]])
def test_a_whole_number_may_be_written_with_a_point(kind):
    assert repr(parse(kind, 4.0)) == "4"
    with pytest.raises(ValueError, match=r"scale must be .* not 4\.5"):
        parse(kind, 4.5, "scale")
