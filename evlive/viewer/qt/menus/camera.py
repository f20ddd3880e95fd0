"""The Camera menu."""

from functools import partial

from evlive.cameras.choice import SIMULATED
from evlive.viewer.qt.menus.commands import Menu
from evlive.viewer.session import Session


def fill(menu: Menu, session: Session) -> None:
    sources, record_control = session.sources, session.record_control
    menu.add(
        "record",
        "Record",
        record_control.toggle,
        "R",
        "Start or finish recording raw data",
        ticked=lambda: record_control.recorder,
        usable=lambda: session.pipeline.capture or record_control.recorder,
    )
    menu.separate()
    menu.add("davis", "Open the DAVIS", sources.open_davis, "Ctrl+D")
    menu.add("simulated", "Open the simulated camera", partial(sources.open, camera=SIMULATED))
