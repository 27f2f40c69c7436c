"""Has one framework list its devices and multiply two matrices: python -c THIS NAME [gpu|cpu].

It speaks the self-test's line protocol. It must stay valid for Python 3.5.
"""

import importlib
import sys
from typing import Any, Callable, List, Tuple

LEFT = [[1.0, 2.0], [3.0, 4.0]]
RIGHT = [[5.0, 6.0], [7.0, 8.0]]
PRODUCT = [[19.0, 22.0], [43.0, 50.0]]

# How many devices there are, the product (None if it has no such operation), and where it was made.
Result = Tuple[int, Any, str]
NO_DEVICE = (0, None, "")


def load(name: str) -> Any:
    return importlib.import_module(name)


def tensorflow(kind: str) -> Result:
    tf = load("tensorflow").compat.v1
    tf.enable_eager_execution()
    local = load("tensorflow.python.client.device_lib").list_local_devices()
    devices = [device for device in local if device.device_type == kind.upper()]
    if not devices:
        return NO_DEVICE
    with tf.device(devices[0].name):
        product = tf.matmul(tf.constant(LEFT), tf.constant(RIGHT))
    return len(devices), product.numpy().tolist(), product.device


def torch(kind: str) -> Result:
    module = load("torch")
    device = "cuda" if kind == "gpu" else "cpu"
    count = module.cuda.device_count() if kind == "gpu" else 1
    if not count:
        return NO_DEVICE
    product = module.tensor(LEFT, device=device) @ module.tensor(RIGHT, device=device)
    return count, product.tolist(), str(product.device)


def jax(kind: str) -> Result:
    module = load("jax")
    devices = [device for device in module.devices() if device.platform == kind]
    if not devices:
        return NO_DEVICE
    left, right = (module.device_put(module.numpy.array(m), devices[0]) for m in (LEFT, RIGHT))
    product = left @ right
    return len(devices), product.tolist(), next(iter(product.devices())).platform


def cupy(_kind: str) -> Result:
    module = load("cupy")
    product = module.array(LEFT, "float32") @ module.array(RIGHT, "float32")
    return module.cuda.runtime.getDeviceCount(), product.tolist(), repr(product.device)


def matmul_model() -> bytes:
    """An ONNX model of one MatMul, as protobuf by hand, so that the onnx package is not needed."""

    def field(number: int, *pieces: bytes) -> bytes:
        body = b"".join(pieces)
        return bytes([number << 3 | 2, len(body)]) + body

    def float_matrix(name: bytes) -> bytes:
        shape = field(2, field(1, b"\x08\x02") * 2)
        return field(1, name) + field(2, field(1, b"\x08\x01", shape))

    node = field(1, field(1, b"a"), field(1, b"b"), field(2, b"c"), field(4, b"MatMul"))
    inputs = field(11, float_matrix(b"a")) + field(11, float_matrix(b"b"))
    graph = field(7, node, field(2, b"g"), inputs, field(12, float_matrix(b"c")))
    return b"\x08\x06" + graph + field(8, b"\x10\x0b")


def onnxruntime(kind: str) -> Result:
    provider = "CUDAExecutionProvider" if kind == "gpu" else "CPUExecutionProvider"
    session = load("onnxruntime").InferenceSession(matmul_model(), providers=[provider])
    session.disable_fallback()
    if session.get_providers()[0] != provider:
        return NO_DEVICE
    left, right = (load("numpy").array(matrix, "float32") for matrix in (LEFT, RIGHT))
    return 1, session.run(None, {"a": left, "b": right})[0].tolist(), provider


def ctranslate2(_kind: str) -> Result:
    return load("ctranslate2").get_cuda_device_count(), None, ""


def verdict(check: Callable[[str], Result], kind: str) -> Tuple[str, str]:
    count, product, place = check(kind)
    if not count:
        return "failed", "it sees no {}, and would run on the CPU unnoticed".format(kind.upper())
    if product is None:
        return "not_run", "it sees {} GPU(s), but multiplies nothing without a model".format(count)
    if ("cpu" in place.lower()) != (kind == "cpu"):
        return "failed", "it fell back to {}".format(place)
    if product != PRODUCT:
        return "failed", "the product is wrong: {}".format(product)
    return "passed", "{} device(s); multiplied two matrices on {}".format(count, place)


def main(arguments: List[str]) -> None:
    checks = {f.__name__: f for f in (tensorflow, torch, jax, cupy, onnxruntime, ctranslate2)}
    name, kind = arguments[0].replace("-gpu", ""), arguments[1]
    if name not in checks:
        print("not_run\tgpuenv has no check for this framework")
        return
    try:
        status, detail = verdict(checks[name], kind)
    except Exception as error:
        status, detail = "failed", "{}: {}".format(type(error).__name__, error)
    print("\n{}\t{}".format(status, " ".join(detail.split())[:600]), flush=True)


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if entry]  # Not the current folder's modules.
    main(sys.argv[1:])
