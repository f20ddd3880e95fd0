"""The strip below the pictures: a recording's play controls and timeline, or a camera's."""

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QWidget

from evlive.viewer.player import SPEEDS
from evlive.viewer.qt.commands import Commands
from evlive.viewer.qt.seek_bar import SeekBar
from evlive.viewer.qt.widgets import IconButton, choice_of, divider, plain_label, row_of
from evlive.viewer.session import Session
from evlive.viewer.ticks import clock_text


class Transport(QFrame):
    def __init__(self, session: Session, commands: Commands) -> None:
        super().__init__()
        self._session = session
        self.setObjectName("bottom")
        self.timeline = SeekBar(session)
        speeds: dict[str, object] = {_speed_text(each): each for each in SPEEDS}
        self.speed = choice_of(speeds, session.player.set_speed, "Speed")
        self.speed.setFixedWidth(72)
        self.clock = plain_label()
        self.frame = plain_label(role="muted")
        self.frame.setToolTip("Frames are numbered from 0, as in an export")
        self.state = plain_label()
        self.take = plain_label(role="danger")
        self.advice = plain_label(role="warning", elastic=True)
        self.advice.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        start, back, forward, loop, between, record = (
            IconButton(commands[name])
            for name in ("start", "back", "forward", "loop", "between", "record")
        )
        self._replay = QWidget()
        self._live = QWidget()
        replay = row_of(forward, 6, self.speed, 4, loop, between, 8, spacing=2)
        replay.addWidget(self.timeline, 1)
        replay.addLayout(row_of(8, self.clock, self.frame))
        self._replay.setLayout(replay)
        live = row_of(4, self.state, 4, divider(), record, self.take)
        live.addWidget(self.advice, 1)
        self._live.setLayout(live)
        self._for_recordings = start, back, self._replay
        row = row_of(start, back, IconButton(commands["play"], "primary"), spacing=2)
        row.setContentsMargins(8, 4, 12, 6)
        row.addWidget(self._replay, 1)
        row.addWidget(self._live, 1)
        self.setLayout(row)

    def refresh(self) -> None:
        session, pipeline = self._session, self._session.pipeline
        if pipeline.source or not pipeline.request.origin:  # it stays as it is while one opens
            self.setVisible(pipeline.source is not None)
            for widget in self._for_recordings:
                widget.setVisible(pipeline.recording is not None)
            self._live.setVisible(pipeline.camera is not None)
        self.speed.show_text(_speed_text(pipeline.request.speed))
        self.state.setText("Live" if pipeline.request.playing else "Paused")
        self.advice.setText(session.status.advice())
        recorder = session.record_control.recorder
        self.take.setText(
            f"Recording {clock_text(recorder.seconds, 0)} · {recorder.bytes_written / 1e6:.1f} MB"
            if recorder
            else "Finishing the recording…" * session.record_control.is_finishing
        )
        self.follow_position()

    def follow_position(self) -> None:
        pipeline, player = self._session.pipeline, self._session.player
        if not (recording := pipeline.recording):
            return
        self.timeline.refresh()
        end = clock_text(recording.positions_us[-1] / 1e6)
        self.clock.setText(clock_text(player.time_us / 1e6))
        count = f"({recording.frame_count} in all)"
        self.frame.setText(f"frame {round(float(pipeline.position), 2):.10g} {count}")
        # Fixed widths, or the timeline would shake with the digits.
        widest = f"frame {player.last_number}.00 {count}"
        for label, text in (self.clock, end), (self.frame, widest):
            label.setFixedWidth(self.fontMetrics().horizontalAdvance(text) + 4)


def _speed_text(speed: float) -> str:
    return f"{speed:g}x"
