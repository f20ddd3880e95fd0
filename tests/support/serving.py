"""`evlive serve` in a process of its own, and the ROS 2 nodes around it. All stays on 127.0.0.1."""

import json
import os
import pickle
import sys
import time
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from tests.support.commands import start, wait_until

# Tests that run side by side do not hear each other, or a robot on the usual domains.
DOMAIN = 30 + os.getpid() % 60


class Served:
    """`said` gathers the lines of its standard error."""

    def __init__(self, *arguments, environment=(), **options):
        environment = os.environ | {"ROS_DOMAIN_ID": str(DOMAIN)} | dict(environment)
        self.process = start("serve", *arguments, env=environment, **options)
        self.said = []
        self._listener = Thread(target=lambda: self.said.extend(self.process.stderr))
        self._listener.start()
        if "--http" in arguments or "--ros2" not in arguments:
            self.url = self.process.stdout.readline().strip()
            assert self.url, self.end()
            self.port = urlsplit(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.end()
        self.process.stdout.close()

    def end(self):
        self.process.wait(60)
        self._listener.join()
        return self.process.returncode, "".join(self.said)

    def wait_for_message(self, *words):
        def is_said():
            assert self.process.poll() is None, self.end()
            return any(all(word in line for word in words) for line in self.said)

        wait_until(is_said, 60)

    def address(self, path):
        return self.url.replace("/?", f"{path}?")

    def get(self, path):
        return fetch(self.address(path))

    def status(self):
        with self.get("/status.json") as response:
            return json.load(response)


def fetch(url):
    return build_opener(ProxyHandler({})).open(url, timeout=60)


class LiveDriver:
    """Publishes what `bags.Driver` makes."""

    def __init__(self, node, messages, reliable=True):
        from evlive.serve.dds import EVENT_ARRAY, Publication, known_types

        kinds = {topic: kind for topic, kind, *_ in messages}
        self._publishers = {
            topic: node.publisher(
                Publication(topic, kind, reliable),
                1000,
                kind if kind in known_types().types else EVENT_ARRAY,
            )
            for topic, kind in kinds.items()
        }

    def wait_for_subscribers(self):
        wait_until(lambda: all(each.subscriber_count for each in self._publishers.values()), 60)
        time.sleep(0.1)  # for the subscriber to learn of the match too

    def publish(self, messages):
        for topic, _, _, data in messages:
            self._publishers[topic].publish(data)


def play_in_step(path, domain):
    """A driver's process. It sends each frame once a line on standard input asks for it."""
    from evlive.serve.dds import Node

    steps = pickle.loads(Path(path).read_bytes())
    with Node(int(domain)) as node:
        driver = LiveDriver(node, [message for step in steps for message in step])
        driver.wait_for_subscribers()
        for step, _ in zip(steps, sys.stdin, strict=False):
            driver.publish(step)
        sys.stdin.read()


if __name__ == "__main__":
    play_in_step(*sys.argv[1:])
