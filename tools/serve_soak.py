"""Runs `evlive serve` from ROS 2 to ROS 2 and HTTP, with a driver and clients that come and go.

Prints the server's memory, open files and threads each minute.
"""

import argparse
import mmap
import random
import socket
import time
from collections import Counter, deque
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from evlive.bench.ros_driver import DOMAIN, RosDriver, running_server, subscribe_to_results
from evlive.packets import Frame, make_events
from evlive.serve.dds import Node

SENSOR = 64, 48
FPS = 5
EVENTS = 2000  # in a frame
PATHS = "/", "/frame.png", "/stream.mjpg", "/stream.mjpg", "/update", "/status.json"
CLIENTS = 20  # the oldest leaves when a new one comes, each second
SILENT_SECONDS = range(55, 60)  # of each minute


def soak(minutes: int) -> None:
    options = "--model", "bicubic", "--http", "0"
    rng, totals = np.random.default_rng(0), Counter[str]()
    clients: deque[tuple[socket.socket, bool]] = deque()
    with Node(DOMAIN) as node, running_server(options) as server:
        assert server.stdout
        url = urlsplit(server.stdout.readline().strip())
        driver = RosDriver(node, SENSOR)
        driver.wait_for(server)
        for number in count():
            second, tick = divmod(number, FPS)
            if second % 60 not in SILENT_SECONDS:
                send_frame(driver, number * 1_000_000 // FPS, rng)
            if not tick:
                client = socket.create_connection(("127.0.0.1", url.port))
                request = f"GET {random.choice(PATHS)}?{url.query} HTTP/1.1\r\nHost: soak\r\n\r\n"
                client.sendall(request.encode())
                client.setblocking(False)
                clients.append((client, random.random() < 0.7))  # the others never read
                totals["HTTP clients"] += 1
            if len(clients) > CLIENTS:
                clients.popleft()[0].close()
            for client, reads in clients:
                with suppress(OSError):
                    totals["HTTP bytes"] += len(client.recv(1 << 20)) if reads else 0
            if not number % (10 * FPS):
                results = subscribe_to_results(node)  # and the one before leaves
            totals["ROS 2 images"] += len(results.take())
            if not number % (60 * FPS):
                print(f"{second // 60} min: {resources(server.pid)}; {dict(totals)}", flush=True)
            if second >= 60 * minutes:
                break
            time.sleep(1 / FPS)


def resources(process_id: int) -> str:
    folder = Path(f"/proc/{process_id}")
    megabytes = int((folder / "statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6
    files, threads = (len(list((folder / name).iterdir())) for name in ("fd", "task"))
    return f"{megabytes:.1f} MB, {files} files, {threads} threads"


def send_frame(driver: RosDriver, time_us: int, rng: np.random.Generator) -> None:
    times = np.sort(rng.integers(time_us, time_us + 1_000_000 // FPS, EVENTS))
    events = make_events(times, *(rng.integers(limit, size=EVENTS) for limit in (*SENSOR, 2)))
    driver.events.publish(driver.serialised(events))
    frame = Frame(rng.integers(256, size=SENSOR[::-1], dtype=np.uint8), time_us)
    driver.frames.publish(driver.serialised(frame))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    soak(parser.parse_args().minutes)
