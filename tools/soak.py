"""Runs the viewer on a misbehaving simulated camera while recording, and checks that it holds up.

    QT_QPA_PLATFORM=offscreen python tools/soak.py [MINUTES]

Linux only. Thirty minutes need about 25 GB in the temporary folder.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from PyQt6.QtCore import QEventLoop, QSettings, QTimer
from PyQt6.QtWidgets import QApplication

from evlive.cameras.health import HealthWatch
from evlive.cameras.simulated import SimulatedCamera
from evlive.config import Config
from evlive.packets import Frame, Notice, Packet, make_events
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.summary import summarise
from evlive.viewer.qt.main_window import MainWindow
from evlive.viewer.request import Origin, RenderRequest
from evlive.viewer.session import Session

# Every cycle of this many frames has each fault once.
CYCLE, BURST, UNPLUGGED, RESET = 1000, range(200, 225), range(500, 550), 800
BURST_EVENTS = 480_000  # a frame: 12 M a second
MEMORY_GROWTH, LATENCY_GROWTH = 1.1, 1.25


class TroubledCamera(SimulatedCamera):
    """Sends only while `sending`, so that every event sent belongs in the recording."""

    sending = False
    sent_events = 0

    def packets(self) -> Iterator[Packet | None]:
        rng, watch = np.random.default_rng(0), HealthWatch(time.monotonic())
        x, y, polarity = (rng.integers(limit, size=BURST_EVENTS) for limit in (*self.info.size, 2))
        number = shift_us = 0
        for packet in super().packets():
            phase = number % CYCLE
            if isinstance(packet, Frame):
                number += 1
                packet = replace(packet, timestamp_us=packet.timestamp_us - shift_us)
                shift_us += 20_000_000 * (phase == RESET)
                if phase + 1 in (UNPLUGGED.start, UNPLUGGED.stop):
                    yield Notice(
                        "unplugged" if phase + 1 in UNPLUGGED else "reconnected", "the cable moved"
                    )
            elif isinstance(packet, np.ndarray):
                packet["timestamp"] -= shift_us
                if phase in BURST:
                    packet = make_events(
                        np.linspace(packet["timestamp"][0], packet["timestamp"][-1], BURST_EVENTS),
                        x,
                        y,
                        polarity,
                    )
            if packet is None or phase in UNPLUGGED or not self.sending:
                yield None
                continue
            self.sent_events += len(packet) if isinstance(packet, np.ndarray) else 0
            yield from watch.check(packet, time.monotonic())
            yield packet


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def wait(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def soak(minutes: int, folder: Path) -> bool:
    camera = TroubledCamera(shaken=False)  # it has bursts of its own, and the disk is spared
    with patch("evlive.cameras.choice.SimulatedCamera", lambda: camera):
        session = Session(RenderRequest(Origin(), config=Config(camera="simulated")))
        window = MainWindow(session)
        window.show()
        session.names.folder = folder
        while not session.record_control.recorder:
            wait(0.5)
            session.record_control.toggle()
    path = session.record_control.recorder.path
    camera.sending = True
    memory = []
    latency = []
    for minute in range(minutes):
        wait(60)
        memory.append(resident_mb())
        latency.append(
            float(np.median([sample.latency_ms for sample in session.status.statistics.history]))
        )
        print(f"minute {minute + 1}: {memory[-1]:.0f} MB, {latency[-1]:.0f} ms", flush=True)
    camera.sending = False
    wait(1)
    window.close()
    print(session.last_word, f"({path.stat().st_size / 1e9:.1f} GB)")
    with AedatFile(path) as file:
        recorded = summarise(file)
    print(json.dumps(session.status.summary()))
    third = max(minutes // 3, 1)
    checks = {
        f"memory peaks at {max(memory) / memory[0]:.2f} of the first minute's": max(memory)
        <= MEMORY_GROWTH * memory[0],
        "latency does not creep": np.median(latency[-third:])
        <= LATENCY_GROWTH * np.median(latency[:third]),
        f"the recording holds all {camera.sent_events:,} events": recorded["streams"][0]["count"]
        == camera.sent_events,
        "the recording is undamaged": not recorded["damage"],
    }
    for claim, holds in checks.items():
        print("ok    " if holds else "FAILED", claim)
    return all(checks.values())


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, scratch)
        application = QApplication([])
        sys.exit(not soak(int(sys.argv[1]) if sys.argv[1:] else 30, Path(scratch)))
