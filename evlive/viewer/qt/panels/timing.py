"""The rows that show the timing in force, and let the user state it instead."""

from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QLineEdit, QWidget

from evlive.config import MAX_EXPOSURE_MS, MAX_OFFSET_MS, OPTIONS
from evlive.engine.timing.timing import FLIPS, Timing
from evlive.viewer.qt.panels.base import SidePanel
from evlive.viewer.qt.widgets import (
    IconButton,
    NumberField,
    choice_of,
    icon_button,
    plain_label,
    row_of,
)
from evlive.viewer.session import Session

POLARITIES = {False: "Normal", True: "Inverted"}
MIRRORS = dict(zip(FLIPS, ("None", "In x", "In y", "In x and y"), strict=True))


class TimingRows:
    def __init__(self, panel: SidePanel, session: Session) -> None:
        self._panel = panel
        self._session = session
        self.undo: dict[str, IconButton] = {}
        state = session.tuning.configure
        self.exposure = NumberField(
            0, MAX_EXPOSURE_MS, lambda each: state(exposure=each or None), "ms"
        )
        self.exposure.lowest_text = "Not known"
        self.offset = NumberField(
            -MAX_OFFSET_MS, MAX_OFFSET_MS, lambda each: state(event_offset=each), "ms"
        )
        self.polarity = choice_of(
            {text: text.lower() for text in POLARITIES.values()}, lambda each: state(polarity=each)
        )
        self.mirror = choice_of(
            {text: each for each, text in MIRRORS.items()}, lambda each: state(event_flip=each)
        )
        self.contrast = QLineEdit()
        self.contrast.setObjectName("field")
        self.contrast.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.contrast.setPlaceholderText("Measured")
        self.contrast.editingFinished.connect(self._state_contrast)
        panel.add_section("Timing")
        self._add("Exposure", "exposure", self.exposure, "The one that it was filmed with")
        self._add("Event offset", "event_offset", self.offset, "Positive where the events are late")
        self._add("Polarity", "polarity", self.polarity, "Inverted where ON and OFF are swapped")
        self._add("Mirrored", "event_flip", self.mirror, "The events, against the frames")
        self._add("Contrast", "contrast", self.contrast, "The thresholds of the events, as ON,OFF")
        self.source = plain_label(role="muted")
        self.source.setWordWrap(True)
        panel.form.addRow(self.source)

    def refresh(self) -> None:
        pipeline = self._session.pipeline
        for name, button in self.undo.items():
            button.setVisible(getattr(pipeline.request.config, name) is not None)
        displayed = pipeline.displayed if pipeline.has_picture else None
        for control in self.polarity, self.mirror, self.contrast:
            control.setEnabled(displayed is not None)
        if displayed and displayed.is_bare:
            return
        stated = Timing.stated(pipeline.request.config)
        timing = stated.filled_from(displayed.timing) if displayed else stated
        exposure_us = stated.exposure_us or (displayed and displayed.frame.exposure_us)
        for field, value_us in (self.exposure, exposure_us), (self.offset, timing.offset_us):
            if not field.hasFocus():
                field.show_value((value_us or 0) / 1000 if displayed else None)
        self.exposure.setEnabled(pipeline.recording is not None)  # a camera states its own
        self.polarity.show_text(POLARITIES[bool(timing.inverted)])
        self.mirror.show_text(MIRRORS[timing.flip or "none"])
        if not self.contrast.hasFocus():
            self.contrast.setText(
                ",".join(f"{each:g}" for each in pipeline.request.config.contrast or ())
            )
        self.source.setText(self._session.status.describe_timing())

    def _state_contrast(self) -> None:
        text, is_edited = self.contrast.text().strip(), self.contrast.isModified()
        self.contrast.setModified(False)
        self.contrast.clearFocus()
        if is_edited:
            with self._session.messages.guarded():
                value = OPTIONS["contrast"].parsed(text) if text else None
                self._session.tuning.configure(contrast=value)

    def _add(self, text: str, name: str, control: QWidget, tip: str) -> None:
        measure = partial(self._session.tuning.configure, **{name: None})
        button = self.undo[name] = icon_button("undo", "Measure it again", measure)
        button.setFixedSize(24, 24)
        control.setToolTip(tip)
        row = row_of(button, spacing=2)
        row.insertWidget(0, control, 1)
        self._panel.add_row(text, row, tip)
