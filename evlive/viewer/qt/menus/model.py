"""The Model menu."""

from functools import partial
from pathlib import Path

from evlive.models.catalogue import DEFAULT_SCALE, SCALES
from evlive.viewer.qt.dialogs.paths import ask_for_file, ask_for_folder
from evlive.viewer.qt.menus.commands import Menu
from evlive.viewer.session import Session
from evlive.viewer.views import View

CALIBRATIONS = "Calibrations (*.json *.yaml *.yml *.xml)"


def fill(menu: Menu, session: Session) -> None:
    window, pipeline, tuning = menu.commands.window, session.pipeline, session.tuning

    def show_model(folder: Path) -> None:
        tuning.show(1, View.of_model(str(folder)))

    for scale in SCALES:
        _add_scale(menu, session, scale)
    menu.add(
        "withhold",
        "Withhold events",
        partial(tuning.toggle, "use_events"),
        "E",
        ticked=lambda: not pipeline.request.config.use_events,
    )
    menu.add(
        "open-model",
        "Open a model's folder…",
        lambda: ask_for_folder(window, "Open a model", show_model, Path.cwd()),
    )
    menu.separate()
    menu.add(
        "add-calibration",
        "Add a calibration…",
        lambda: ask_for_file(
            window, "Add a calibration", tuning.add_calibration, Path.cwd(), CALIBRATIONS
        ),
    )
    menu.add(
        "remove-calibrations",
        "Remove the calibrations",
        tuning.remove_calibrations,
        usable=lambda: pipeline.request.config.calibration,
    )
    menu.add(
        "undistort",
        "Undistort",
        partial(tuning.toggle, "undistort"),
        "U",
        ticked=lambda: pipeline.request.config.undistort,
        usable=lambda: tuning.can_undistort,
    )


def _add_scale(menu: Menu, session: Session, scale: int) -> None:
    menu.add(
        f"x{scale}",
        f"Scale x{scale}",
        partial(session.tuning.configure, scale=scale),
        f"Ctrl+{scale}",
        ticked=lambda: scale == (session.pipeline.request.config.scale or DEFAULT_SCALE),
    )
