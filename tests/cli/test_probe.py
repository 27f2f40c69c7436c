import subprocess

import pytest
from support import packages
from support.user import BINARY


def test_the_binary_needs_no_driver_and_no_cuda():
    needed = subprocess.check_output(["ldd", BINARY], text=True)
    assert "libc.so" in needed and "libcuda" not in needed and "nvidia" not in needed


def test_driver_and_every_gpu(user):
    user.give_gpus("450.51.06", 11000, "Tesla V100-SXM2-16GB:70,Tesla T4:75")
    (user.root / "sys/module/nvidia").mkdir(parents=True)
    (user.root / "sys/module/nvidia/version").write_text("450.51.06\n")
    host = user.json("probe")
    assert host["driver"]["version"] == host["driver"]["kernel"] == "450.51.06"
    assert host["driver"]["cuda"] == "11.0"
    assert host["driver"]["libcuda_path"].endswith("/libcuda.so.1")
    assert [(gpu["name"], gpu["capability"]) for gpu in host["gpus"]] == [
        ("Tesla V100-SXM2-16GB", "7.0"),
        ("Tesla T4", "7.5"),
    ]
    assert host["problems"] == []


@pytest.mark.parametrize(
    ("fault", "said"), [("hang", "no answer in time"), ("crash", "crashed"), ("18", "reboot")]
)
def test_libcuda_answers_when_nvml_does_not(user, fault, said):
    user.give_gpus("450.51.06", 11000, "Tesla V100:70")
    user.env.update(STANDIN_NVML=fault, GPUENV_PROBE_TIMEOUT="1")
    host = user.json("probe")
    assert said in host["problems"][0]
    assert host["gpus"][0]["capability"] == "7.0"


def test_the_kernels_files_answer_when_the_whole_driver_is_wedged(user):
    user.env.update(STANDIN_NVML="crash", STANDIN_INIT="hang", GPUENV_PROBE_TIMEOUT="1")
    packages.write_files(
        user.root / "proc/driver/nvidia",
        {
            "version": b"NVRM version: NVIDIA UNIX x86_64 Kernel Module  418.87.00  Thu Aug  8\n",
            "gpus/0000:06:00.0/information": b"Model: \t\t Tesla T4\nIRQ:   \t\t 40\n",
        },
    )
    host = user.json("probe")
    assert (host["driver"]["version"], host["gpus"][0]["capability"]) == ("418.87.00", "7.5")
    assert user.error("plan", "tf==2.4", exit=3)[0] == "driver_too_old"


@pytest.mark.parametrize(
    ("folder", "version", "problems"), [("compat", "535.54.03", 0), ("lib", "470.82.01", 1)]
)
def test_libcuda_and_the_kernel_module_are_two_facts(
    user, standin_driver, folder, version, problems
):
    user.give_gpus("470.82.01", 12020, "A100:80")
    other = user.home / folder
    packages.write_files(
        other, {"libcuda.so.535.54.03": (standin_driver / "libcuda.so.1").read_bytes()}
    )
    (other / "libcuda.so.1").symlink_to("libcuda.so.535.54.03")
    user.env["LD_LIBRARY_PATH"] = f"{other}:{standin_driver}"
    host = user.json("probe")
    assert (host["driver"]["version"], host["driver"]["libcuda"]) == (version, "535.54.03")
    assert len(host["problems"]) == problems


def test_wsl_and_containers(user):
    assert (user.json("probe")["wsl"], user.json("probe")["container"]) == (False, None)
    packages.write_files(user.root, {"dev/dxg": b"", ".dockerenv": b""})
    user.give_gpus("526.98", 11080, "RTX 3080:86")
    host = user.json("probe")
    assert (host["wsl"], host["container"]) == (True, "docker")
    assert "Windows driver 528.33" in user.error("plan", "tf==2.15", exit=3)[1]


def test_toolkits_and_libraries_go_by_their_own_sonames(user):
    lib = user.root / "usr/local/cuda-10.1/lib64"
    packages.write_files(lib, packages.libraries(packages.TOOLKITS["10.1.243"]))
    packages.write_files(
        lib, {"libcudnn.so.7": packages.library("libcudnn.so.8", "8.0.2", built_for=11000)}
    )
    packages.write_files(lib, {"libcufft.so.9": b"not a library"})
    (user.root / "usr/local/cuda").symlink_to("cuda-10.1")
    host = user.json("probe")
    assert host["toolkits"] == [{"root": "/usr/local/cuda-10.1", "version": "10.1.243"}]
    found = {library["soname"]: library for library in host["libraries"]}
    assert set(found) == {*packages.TOOLKITS["10.1.243"], "libcudnn.so.8"}
    assert (found["libcudnn.so.8"]["version"], found["libcudnn.so.8"]["cuda"]) == ("8.0.2", "11.0")
