"""Has one framework compute: python -c THIS NAME gpu|cpu [short-of-memory].

Each runs a kernel of its own, a matrix product and a convolution, which come from three different
libraries. The script speaks the self-test's line protocol. It must stay valid for Python 3.5.
"""

import importlib
import os
import re
import sys
import tempfile
from typing import Any, Callable, Iterator, List, Tuple

# Small whole numbers, so that reduced-precision units give the exact answer too.
SIDE = 8
IMAGE = [[float((3 * r + r * c + c) % 7 - 3) for c in range(SIDE)] for r in range(SIDE)]
FILTER = [[1.0, -2.0, 0.0], [3.0, 1.0, -1.0], [2.0, 0.0, -3.0]]
STEPS = ["a kernel of its own", "a matrix product", "a convolution"]

# Without these, JAX and TensorFlow take most of the GPU's memory, and CuPy would read old kernels
# from the user's cache in place of compiling one.
SETTINGS = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "CUPY_CACHE_IN_MEMORY": "1",
}
BUSY = (
    r"out.?of.?memory|MemoryAllocation|resource.?exhausted|ALLOC(ATION)?_FAILED|"
    r"failed to allocate|busy or unavailable|devices?_?unavailable"
)
# What vendors' libraries also give on a full GPU.
PERHAPS_FULL = r"_NOT_INITIALIZED|_INTERNAL_ERROR|_EXECUTION_FAILED|initialization failed"

# A result for each of STEPS: its numbers in row order, and the device that holds them.
Results = Iterator[Tuple[Any, Any]]


class Verdict(Exception):
    """Ends the check with a status and a detail."""


def load(name: str) -> Any:
    return importlib.import_module(name)


def require(devices: Any, kind: str) -> None:
    if not devices:
        raise Verdict(
            "failed", "it sees no {}, and would run on the CPU unnoticed".format(kind.upper())
        )


def answers() -> List[List[float]]:
    every, inner = range(SIDE), range(SIDE - 2)
    return [
        [x * x - x for row in IMAGE for x in row],
        [sum(IMAGE[r][k] * IMAGE[k][c] for k in every) for r in every for c in every],
        [
            sum(FILTER[i][j] * IMAGE[r + i][c + j] for i in range(3) for j in range(3))
            for r in inner
            for c in inner
        ],
    ]


def tensorflow(kind: str) -> Results:
    def read(result: Any) -> Tuple[Any, Any]:
        return result.numpy().ravel().tolist(), result.device

    tf = load("tensorflow").compat.v1
    tf.enable_eager_execution()
    local = load("tensorflow.python.client.device_lib").list_local_devices()
    devices = [device for device in local if device.device_type == kind.upper()]
    require(devices, kind)
    with tf.device(devices[0].name):
        x = tf.constant(IMAGE)
        image, weights = tf.reshape(x, [1, SIDE, SIDE, 1]), tf.reshape(FILTER, [3, 3, 1, 1])
        yield read(x * x - x)
        yield read(tf.matmul(x, x))
        yield read(tf.nn.conv2d(image, weights, [1, 1, 1, 1], "VALID"))


def torch(kind: str) -> Results:
    def read(result: Any) -> Tuple[Any, Any]:
        return result.flatten().tolist(), result.device

    module = load("torch")
    device = "cuda" if kind == "gpu" else "cpu"
    require(kind == "cpu" or module.cuda.device_count(), kind)
    x, weights = (module.tensor(matrix, device=device) for matrix in (IMAGE, FILTER))
    yield read(x * x - x)
    yield read(x @ x)
    yield read(module.conv2d(x.reshape(1, 1, SIDE, SIDE), weights.reshape(1, 1, 3, 3)))


def jax(kind: str) -> Results:
    def read(result: Any) -> Tuple[Any, Any]:
        return result.ravel().tolist(), next(iter(result.devices())).platform

    module = load("jax")
    devices = [device for device in module.devices() if device.platform == kind]
    require(devices, kind)
    x, weights = (module.device_put(module.numpy.array(m), devices[0]) for m in (IMAGE, FILTER))
    yield read(x * x - x)
    yield read(x @ x)
    yield read(module.lax.conv(x[None, None], weights[None, None], (1, 1), "VALID"))


def cupy(_kind: str) -> Results:
    def read(result: Any) -> Tuple[Any, Any]:
        return result.ravel().tolist(), repr(result.device)

    module, ndimage = load("cupy"), load("cupyx.scipy.ndimage")
    x, weights = (module.array(matrix, "float32") for matrix in (IMAGE, FILTER))
    yield read(x * x - x)
    yield read(x @ x)
    yield read(ndimage.correlate(x, weights)[1:-1, 1:-1])


def onnx_model(*nodes: Tuple[str, str, str]) -> bytes:
    """A graph from x and w to y, as protobuf by hand, so that the onnx package is not needed.

    A node is an operator, its inputs and its output, whose names are single letters.
    """

    def field(number: int, *pieces: bytes) -> bytes:
        body = b"".join(pieces)
        return bytes([number << 3 | 2, len(body)]) + body

    def floats(name: bytes) -> bytes:
        return field(1, name) + field(2, field(1, b"\x08\x01"))

    graph = [field(2, b"g"), field(11, floats(b"x")), field(11, floats(b"w"))]
    for operator, inputs, output in nodes:
        names = [field(1, name.encode()) for name in inputs] + [field(2, output.encode())]
        graph.append(field(1, b"".join(names), field(4, operator.encode())))
    return b"\x08\x06" + field(7, field(12, floats(b"y")), *graph) + field(8, b"\x10\x0b")


def onnxruntime(kind: str) -> Results:
    module, numpy = load("onnxruntime"), load("numpy")
    provider = "CUDAExecutionProvider" if kind == "gpu" else "CPUExecutionProvider"
    require(provider in module.get_available_providers(), kind)
    x, weights = (numpy.array(matrix, "float32") for matrix in (IMAGE, FILTER))
    for model, inputs in (
        (onnx_model(("Mul", "xw", "t"), ("Sub", "tx", "y")), {"x": x, "w": x}),
        (onnx_model(("MatMul", "xw", "y")), {"x": x, "w": x}),
        (onnx_model(("Conv", "xw", "y")), {"x": x[None, None], "w": weights[None, None]}),
    ):
        session = module.InferenceSession(model, providers=[provider], enable_fallback=0)
        session.disable_fallback()
        yield session.run(None, inputs)[0].ravel().tolist(), session.get_providers()[0]


def save_whisper(folder: str) -> None:
    """The smallest speech model, with random weights. Its encoder does all three steps."""
    numpy, specs = load("numpy"), load("ctranslate2.specs")
    random, width = numpy.random.RandomState(0), 16
    spec = specs.WhisperSpec(1, 2, 1, 2)

    def fill(layer: Any, **shapes: Tuple[int, ...]) -> None:
        for name, shape in shapes.items():
            setattr(layer, name, random.uniform(-0.3, 0.3, shape).astype("float32"))

    def fill_block(block: Any, linears: Any, *heights: int) -> None:
        fill(block.layer_norm, gamma=(width,), beta=(width,))
        for linear, height in zip(linears, heights):
            fill(linear, weight=(height * width, width))

    encoder, decoder = spec.encoder, spec.decoder
    for convolution in (encoder.conv1, encoder.conv2):
        fill(convolution, weight=(width, width, 3), bias=(width,))
    for part in (encoder, decoder):
        layer = part.layer[0]
        fill(part.position_encodings, encodings=(1500, width))
        fill_block(layer.self_attention, layer.self_attention.linear, 3, 1)
        fill_block(layer.ffn, [layer.ffn.linear_0, layer.ffn.linear_1], 1, 1)
    fill_block(layer.attention, layer.attention.linear, 1, 2, 1)
    fill_block(encoder, [])
    fill_block(decoder, [decoder.embeddings, decoder.projection], 1, 1)
    spec.register_vocabulary([str(token) for token in range(width)])
    spec.validate()
    spec.save(folder)


def ctranslate2(kind: str) -> str:
    """It computes nothing without a model, so its GPU's answer is held against its CPU's."""
    module, numpy = load("ctranslate2"), load("numpy")
    require(kind == "cpu" or module.get_cuda_device_count(), kind)
    sound = numpy.random.RandomState(1).uniform(-1, 1, (1, 16, 3000)).astype("float32")

    def encode(folder: str, device: str) -> Any:
        model = module.models.Whisper(folder, device=device, compute_type="float32")
        return numpy.array(model.encode(module.StorageView.from_array(sound), to_cpu=True))

    with tempfile.TemporaryDirectory() as folder:
        try:
            save_whisper(folder)
            wanted = encode(folder, "cpu")
        except Exception as error:
            detail = "it sees a device, but this release cannot run the test's model: {}"
            raise Verdict("not_run", detail.format(error)) from error
        device = "cuda" if kind == "gpu" else "cpu"
        if not numpy.allclose(encode(folder, device), wanted, atol=0.01):
            raise Verdict("failed", "a speech encoder's result differs from the CPU's")
    return "a speech encoder, with its convolutions, is right on " + device


def describe(error: Exception, short_of_memory: bool, step: str = "") -> Verdict:
    text = "{}: {}".format(type(error).__name__, error)
    busy = re.search(BUSY + ("|" + PERHAPS_FULL if short_of_memory else ""), text, re.IGNORECASE)
    # The loader, too, speaks of memory.
    if busy and not isinstance(error, (ImportError, OSError)):
        return Verdict("not_run", "the GPU is busy or full: " + text)
    return Verdict("failed", step + text)


def judge(check: Callable[[str], Results], kind: str, short_of_memory: bool) -> str:
    results = check(kind)
    for step, wanted in zip(STEPS, answers()):
        try:
            got, place = next(results)
        except Verdict:
            raise
        except Exception as error:
            raise describe(error, short_of_memory, "before the end of {}: ".format(step)) from error
        if ("cpu" in str(place).lower()) != (kind == "cpu"):
            raise Verdict("failed", "it fell back to {} for {}".format(place, step))
        if len(got) != len(wanted) or not all(abs(a - b) < 0.01 for a, b in zip(got, wanted)):
            raise Verdict("failed", "{} is wrong on {}".format(step, place))
    return "{}, {} and {} are right on {}".format(STEPS[0], STEPS[1], STEPS[2], place)


def verdict(name: str, kind: str, short_of_memory: bool) -> Tuple[Any, ...]:
    checks = {check.__name__: check for check in (tensorflow, torch, jax, cupy, onnxruntime)}
    try:
        if name == "ctranslate2":
            return "passed", ctranslate2(kind)
        if name in checks:
            return "passed", judge(checks[name], kind, short_of_memory)
    except Verdict as early:
        return early.args
    except Exception as error:
        return describe(error, short_of_memory).args
    return "not_run", "gpuenv has no check for this framework"


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if entry]  # Not the current folder's modules.
    os.environ.update(SETTINGS)
    status, detail = verdict(sys.argv[1].replace("-gpu", ""), sys.argv[2], len(sys.argv) > 3)
    print("\n{}\t{}".format(status, " ".join(detail.split())[:600]), flush=True)
