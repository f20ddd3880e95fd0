import pytest

from evlive.backends import nvidia
from evlive.backends.cuda import CudaBackend
from evlive.backends.tensorrt import device, engines


@pytest.fixture
def pretend_gpu(monkeypatch):
    """TensorRT runs on its stand-in, and the cuda back end on torch's CPU device."""
    from tests.support import tensorrt

    cuda = tensorrt.Cuda()
    libraries = {
        "tensorrt_rtx": tensorrt.library(cuda),
        "tensorrt": tensorrt.library(cuda, "tensorrt", "10.3.0"),
    }
    driver = nvidia.Driver("580.65.06", nvidia.Gpu("Stand-in 4090", (8, 9)))
    monkeypatch.setattr(nvidia, "find_driver", lambda: driver)
    monkeypatch.setattr(device, "runtime", lambda: cuda)
    monkeypatch.setattr(engines, "import_extra", lambda name, extra: libraries[name])
    monkeypatch.setattr(CudaBackend, "device", "cpu")
    return cuda, libraries
