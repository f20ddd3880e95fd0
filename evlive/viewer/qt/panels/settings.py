"""The panel for the model's options, the display, and the timing."""

import math
from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QLabel, QWidget

from evlive.config import LOOK_AHEAD, OPTIONS, Section
from evlive.models.catalogue import DEFAULT_SCALE, SCALES, shipped_sizes
from evlive.viewer.pictures import SPANS
from evlive.viewer.qt.panels.base import SidePanel
from evlive.viewer.qt.panels.timing import TimingRows
from evlive.viewer.qt.widgets import Slider, Switch, choice_of, plain_label, row_of
from evlive.viewer.session import Session

MAX_GAIN_STOPS = 5
GAMMAS = 0.5, 3
SIZE_CHOICES = {"Automatic": None} | {each: each for each in shipped_sizes()}


class SettingsPanel(SidePanel):
    def __init__(self, session: Session) -> None:
        super().__init__("Settings")
        self._session = session
        self._values: dict[QWidget, QLabel] = {}
        self._add_model_rows()
        self._add_display_rows()
        self.timing = TimingRows(self, session)

    def _add_model_rows(self) -> None:
        tuning = self._session.tuning
        self.add_section("Model")
        self.scale = choice_of(
            {f"x{each}": each for each in SCALES}, lambda each: tuning.configure(scale=each)
        )
        self.add_row("Scale", self.scale)
        self.size_choice = choice_of(dict(SIZE_CHOICES), lambda each: tuning.configure(size=each))
        self.add_row("Size", self.size_choice, "A larger network is better, and slower")
        self.sharpen = Slider(0, 1, 0.05, tuning.set_sharpen)
        self._add_slider("Sharpen", self.sharpen, "How much of the lens's blur to remove")
        self.default_sharpen = Switch(
            "Automatic sharpen", self._toggle_default_sharpen, "By the blur measured in the frames"
        )
        self.form.addRow(self.default_sharpen)
        self.switches = {
            name: Switch(option.title, partial(tuning.toggle, name), option.tip)
            for name, option in OPTIONS.items()
            if option.is_switch and option.section == Section.MODEL
        }
        for switch in self.switches.values():
            self.form.addRow(switch)

    def _add_display_rows(self) -> None:
        display, tone = self._session.display, self._session.display.tone
        self.add_section("Display")
        self.levels = Switch("Automatic levels", tone.toggle_automatic, "For a dark source (A)")
        self.form.addRow(self.levels)
        self.gain = Slider(0, MAX_GAIN_STOPS, 0.1, lambda stops: setattr(tone, "gain", 2**stops))
        self._add_slider("Gain", self.gain, "For both sides alike")
        self.gamma = Slider(*GAMMAS, 0.1, partial(setattr, tone, "gamma"))
        self._add_slider("Gamma", self.gamma, "Above 1 lifts the shadows")
        self.span = choice_of({each: each for each in SPANS}, partial(setattr, display, "span"))
        self.add_row("Events of", self.span, "The time over which the events view counts")

    def _add_slider(self, text: str, slider: Slider, tip: str) -> None:
        value = self._values[slider] = plain_label(role="muted")
        value.setFixedWidth(value.fontMetrics().horizontalAdvance("0.00") + 4)
        value.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        slider.setToolTip(tip)
        self.add_row(text, row_of(slider, value), tip)

    def refresh(self) -> None:
        request, tone = self._session.pipeline.request, self._session.display.tone
        in_use = self._session.status.sharpen_in_use
        sharpen = in_use if None in (request.config.sharpen, in_use) else request.config.sharpen
        self.scale.show_text(f"x{request.config.scale or DEFAULT_SCALE}")
        self.sharpen.show_value(sharpen or 0)
        self._values[self.sharpen].setText("—" if sharpen is None else f"{sharpen:.2f}")
        for control in self.sharpen, self.default_sharpen:
            control.setEnabled(sharpen is not None)
        self.default_sharpen.setChecked(request.config.sharpen is None)
        self.size_choice.show_text(request.config.size or "Automatic")
        for name, switch in self.switches.items():
            switch.setChecked(getattr(request.config, name))
        for name in LOOK_AHEAD:
            self.switches[name].setEnabled(self._session.pipeline.camera is None)
        self.levels.setChecked(tone.automatic)
        self.gain.show_value(math.log2(tone.gain))
        self._values[self.gain].setText(f"{tone.gain:.1f}")
        self.gamma.show_value(tone.gamma)
        self._values[self.gamma].setText(f"{tone.gamma:.1f}")
        self.span.show_text(self._session.display.span)
        self.timing.refresh()

    def _toggle_default_sharpen(self) -> None:
        in_use = self._session.status.sharpen_in_use
        self._session.tuning.set_sharpen(None if self.default_sharpen.isChecked() else in_use)
