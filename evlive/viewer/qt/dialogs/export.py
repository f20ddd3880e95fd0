"""Asks what to export, starting from what the window shows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QDialog, QFormLayout, QLineEdit, QVBoxLayout, QWidget

from evlive.config import OPTIONS, Section, option_names
from evlive.errors import EvliveError, one_line
from evlive.export.targets import AEDAT4, EUROC, MCAP, MKV, MP4, PNG
from evlive.figures.labels import title_of
from evlive.viewer.qt.dialogs.options import OptionsForm
from evlive.viewer.qt.dialogs.paths import ask_for_name
from evlive.viewer.qt.widgets import Button, Switch, choice_of, plain_label, row_of
from evlive.viewer.session import Session

FORMATS = {
    "H.264 video (.mp4)": MP4,
    "Lossless video (.mkv)": MKV,
    "Folder of PNGs": PNG,
    "Recording with a further stream (.aedat4)": AEDAT4,
    "ROS 2 bag (.mcap)": MCAP,
    "EuRoC folder, for SLAM": EUROC,
}
SLOWS = {"As recorded": 1, **{f"{each} times as slow": each for each in (2, 4, 8, 10, 20)}}
# The window itself sets the others: the models, the timing, the calibration and the range.
FOLDERS = "model", "hdr_model", "interpolator"
OFFERED = *option_names(Section.MODEL, without=FOLDERS), "undistort", "fps"


class ExportDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self._exports = session.exports
        self._choices = session.exports.suggestion()
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(760)
        model = title_of(session.exports.model)
        self._layouts: dict[str, Any] = {f"{model} alone": None} | {
            f"{title_of(left)} beside {model}": left for left in ("raw", "bicubic")
        }
        self.name = QLineEdit(self._choices.name)
        self.name.setObjectName("field")
        self.name.textEdited.connect(lambda name: self._change(name=name))
        self.format = choice_of(dict(FORMATS), self._choose_format)
        self.sides = choice_of(self._layouts, lambda left: self._change(left=left))
        self.slow = choice_of(dict(SLOWS), lambda slow: self._change(slow=slow))
        self.switches = {
            "labels": Switch("Label the pictures"),
            "zoomed": Switch("Only the part that is on the screen"),
            "levels": Switch("Apply the display levels"),
            "plain": Switch("Only convert to .aedat4"),
        }
        for field, switch in self.switches.items():
            switch.clicked.connect(lambda on, field=field: self._change(**{field: on}))
        self.switches["zoomed"].setEnabled(not session.display.viewport.is_fitted)
        self.options = OptionsForm(OFFERED, self._choices.config, self._change)
        supported = self._exports.supported_options
        for name, control in self.options.controls.items():
            control.setEnabled(name in supported or not OPTIONS[name].if_unsupported)
        self.options.controls["undistort"].setEnabled(session.tuning.can_undistort)
        self.objection = plain_label(role="warning")
        self.objection.setWordWrap(True)
        self.confirm = Button("Export", self._export)
        self.confirm.setDefault(True)
        self._lay_out(session.player.marked_frames)
        self._change()

    def _lay_out(self, numbers: range) -> None:
        browse = Button("Browse…", self._browse)
        cancel = Button("Cancel", self.reject)
        form = QFormLayout()
        form.setSpacing(9)
        form.setHorizontalSpacing(16)
        form.addRow("Format", self.format)
        form.addRow("Layout", self.sides)
        form.addRow("Speed", self.slow)
        for switch in self.switches.values():
            form.addRow(switch)
        columns = row_of(spacing=32)
        columns.addLayout(form, 3)
        columns.addWidget(self.options, 2)
        foot = row_of(cancel, self.confirm)
        foot.insertWidget(0, self.objection, 1)
        whole = QVBoxLayout(self)
        whole.setContentsMargins(18, 16, 18, 14)
        whole.setSpacing(12)
        whole.addWidget(plain_label(f"Export frames {numbers[0]} to {numbers[-1]}", "strong"))
        for row in row_of(plain_label("Name"), 16, self.name, browse), columns, foot:
            whole.addLayout(row)
        for control in self.format, self.sides, self.slow, *self.switches.values(), browse, cancel:
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def _change(self, **changes: Any) -> None:
        choices = self._choices = replace(self._choices, **changes)
        if self.name.text() != choices.name:
            self.name.setText(choices.name)
        self.sides.show_text(_name_of(choices.left, self._layouts))
        self.slow.show_text(_name_of(choices.slow, SLOWS))
        for field, switch in self.switches.items():
            switch.setChecked(getattr(choices, field))
        try:
            choices = replace(choices, config=self.options.config())
            target = choices.target
            replaces = target.is_done
        except (EvliveError, OSError) as error:
            self.objection.setText(one_line(error))
            self.confirm.setEnabled(False)
            return
        self._choices = replace(choices, overwrite=replaces)
        is_aedat = target.format == AEDAT4
        self.switches["plain"].setEnabled(is_aedat)
        for control in self.options, self.sides, self.slow:
            control.setEnabled(not (is_aedat and choices.plain))
        self.format.show_text(_name_of(target.format, FORMATS))
        self.objection.setText(f"{target.path.name} exists, and will be replaced." * replaces)
        self.confirm.setText("Replace" if replaces else "Export")
        self.confirm.setEnabled(True)

    def _choose_format(self, format_name: str) -> None:
        self._choices = self._choices.in_format(format_name)
        self._change()

    def _browse(self) -> None:
        def take(path: Path) -> None:
            self._change(name=str(path))

        ask_for_name(self, "Export as", take, Path(self._choices.name), confirm=False)

    def _export(self) -> None:
        self._exports.start(self._choices)
        self.accept()


def _name_of(value: object, values: dict[str, Any]) -> str:
    return next(name for name, each in values.items() if each == value)
