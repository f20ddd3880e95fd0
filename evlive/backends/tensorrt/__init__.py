"""The `tensorrt` back end, for TensorRT 10 and 11 and for TensorRT-RTX."""
