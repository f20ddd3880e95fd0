"""The Camera menu."""

from functools import partial

from evlive.cameras.choice import SIMULATED
from evlive.viewer.qt.menus.commands import Menu
from evlive.viewer.session import Session


def fill(menu: Menu, session: Session) -> None:
    sources, taker = session.sources, session.taker
    menu.add(
        "record",
        "Record",
        taker.toggle,
        "R",
        "Start or finish recording raw data",
        ticked=lambda: taker.recorder,
        usable=lambda: session.pipeline.capture or taker.recorder,
    )
    menu.separate()
    menu.add("davis", "Open the DAVIS", sources.open_davis, "Ctrl+D")
    menu.add("simulated", "Open the simulated camera", partial(sources.open, camera=SIMULATED))
