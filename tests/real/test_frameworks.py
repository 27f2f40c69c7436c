"""With its prefix active, each framework's own code maps the prefix's libraries."""

from pathlib import Path

import pytest

MAPPED = """
import json, re
paths = {line[line.index("/"):].strip() for line in open("/proc/self/maps") if "/" in line}
cuda = r"/lib(cudart|cublas|cudnn|cufft|curand|cusolver|cusparse|cupti|nvrtc|nvJitLink)[^/]*$"
print(json.dumps(sorted(p for p in paths if re.search(cuda, p))))
"""

# There is no driver, so each script goes only as far as the framework's loading.
CASES = {
    "jax": (
        "jax[cuda12-local]==0.6.2",
        "from jax_cuda12_plugin import _versions as v\n"
        "v.cudnn_get_version(), v.cublas_get_version(), v.cufft_get_version(), v.cusolver_get_version()",
        {"libcudnn", "libcublas", "libcufft", "libcusolver"},
    ),
    "cupy": (
        "cupy-cuda12x==13.6.0",
        "import cupy\nfrom cupy.cuda import nvrtc, cublas, cufft, cusparse\nnvrtc.getVersion()",
        {"libnvrtc", "libcublas", "libcufft"},
    ),
    "onnxruntime-gpu": (
        "onnxruntime-gpu==1.23.2",
        "import onnxruntime, onnxruntime.datasets as d\n"
        "onnxruntime.InferenceSession(d.get_example('sigmoid.onnx'), providers=['CUDAExecutionProvider'])",
        {"libcudnn", "libcublas", "libcudart"},
    ),
    "ctranslate2": (
        "ctranslate2==4.6.0",
        # It opens them at the first use of a GPU, so its own entry points are called directly.
        "import ctranslate2, ctypes as c, glob\n"
        "own = c.CDLL(glob.glob(ctranslate2.__path__[0] + '.libs/libctranslate2*')[0])\n"
        "own.cublasCreate_v2(c.byref(c.c_void_p()))\n"
        "own.cudnnCreateTensorDescriptor(c.byref(c.c_void_p()))",
        {"libcublas", "libcudnn_ops"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_its_libraries_come_from_the_prefix(real, small_frameworks, name):
    wheel, script, expected = CASES[name]
    prefix = real.install(name, wheel, "cuda==12.9", "--driver", "575.57.08", "--gpu", "V100")
    mapped = [
        Path(path)
        for path in real.python_report(small_frameworks, script + MAPPED, prefix, driver=False)
    ]
    assert {path.name.split(".")[0] for path in mapped} >= expected
    # A hyphen marks a file that the wheel itself bundles, under a name of its own.
    assert [path for path in mapped if prefix not in path.parents and "-" not in path.name] == []
