"""Back ends inside somebody else's program, which forks, has threads and sets torch's flags."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from evlive.backends.base import Graph
from evlive.backends.cuda import CudaBackend
from evlive.models.catalogue import find_model
from tests.support.commands import finish, python
from tests.support.files import SIZE

FORKING = """
import evlive, multiprocessing, sys

def count(options):
    try:
        return len(list(evlive.upscale(sys.argv[1], **options)))
    except evlive.EvliveError as error:
        return str(error)

def in_a_fork(*calls):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(count, calls).get(120), sep="\\n")

in_a_fork({})
count({})
in_a_fork({}, {"model": "bicubic", "fps": 50}, {"model": "bicubic"})
"""


def start_cuda(_=None):
    return CudaBackend(Graph(find_model("efsr-net", 4, "live"), SIZE))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_fork_runs_a_network_or_names_the_cure_but_never_hangs(take):
    before, network, interpolated, bicubic = (
        finish(python("-c", FORKING, take)).ok().out.splitlines()
    )
    assert before == bicubic == "8"
    assert '"spawn"' in network and '"spawn"' in interpolated


def test_cuda_starts_without_tf32_whatever_the_program_set_and_puts_it_back(
    pretend_gpu, monkeypatch
):
    cudnn = torch.backends.cudnn
    advance = CudaBackend._advance
    seen = []

    def noting(backend):
        seen.append((cudnn.conv.fp32_precision, cudnn.benchmark))
        return advance(backend)

    monkeypatch.setattr(CudaBackend, "_advance", noting)
    monkeypatch.setattr(cudnn.rnn, "fp32_precision", "ieee")  # which makes cudnn.flags raise
    start_cuda()
    assert seen == [("ieee", True)]
    assert (cudnn.conv.fp32_precision, cudnn.benchmark) == ("tf32", False)


def test_cuda_back_ends_start_one_at_a_time(pretend_gpu, monkeypatch):
    steps = []

    def slow(_):
        steps.append("begin")
        time.sleep(0.2)
        steps.append("end")
        return torch.zeros(1)

    monkeypatch.setattr(CudaBackend, "_advance", slow)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(start_cuda, range(2)))
    assert steps == ["begin", "end"] * 2
