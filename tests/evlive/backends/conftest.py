import pytest

from evlive.backends import choice
from evlive.backends.cuda import CudaBackend
from evlive.backends.tensorrt import device, engines
from tests.support import tensorrt


@pytest.fixture
def pretend_gpu(monkeypatch):
    """TensorRT runs on its stand-in, and the cuda back end on torch's CPU device."""
    cuda = tensorrt.Cuda()
    libraries = {
        "tensorrt_rtx": tensorrt.library(cuda),
        "tensorrt": tensorrt.library(cuda, "tensorrt", "10.3.0"),
    }
    monkeypatch.setattr(device, "runtime", lambda: cuda)
    monkeypatch.setattr(engines, "import_extra", lambda name, extra: libraries[name])
    monkeypatch.setattr(CudaBackend, "device", "cpu")
    monkeypatch.setattr(choice, "has_nvidia_driver", lambda: True)
    return cuda, libraries
