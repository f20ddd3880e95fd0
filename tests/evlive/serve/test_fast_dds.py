import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.files import ROOT, SIZE
from tests.support.serving import DOMAIN, Served

pytest.importorskip("cyclonedds")


@pytest.mark.skipif(not Path("/usr/include/fastdds").is_dir(), reason="needs libfastrtps-dev")
def test_a_fast_dds_node_sends_frames_and_receives_their_results(tmp_path):
    program, source = tmp_path / "node", ROOT / "tests/support/fast_dds_node.cpp"
    subprocess.run(["g++", source, "-o", program, "-lfastrtps", "-lfastcdr"], check=True)
    with Served("--ros2-input", "/fast", "--ros2", "--model", "bicubic", "--scale", 2):
        for quality in "reliable", "best-effort":
            with ExitStack() as held:
                words = map(str, ["timeout", 60, program, DOMAIN, quality, *SIZE])
                node = held.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE))
                held.callback(node.terminate)
                for _ in range(5):
                    number, *described, total = node.stdout.readline().decode().split()
                    assert described == ["mono8", "128", "96"]
                    assert int(total) == int(number) % 200 * 128 * 96
