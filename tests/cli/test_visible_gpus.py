"""run --gpus, on a stand-in driver."""

import pytest
from support.elf import write
from support.shells import through_run


@pytest.fixture
def server(site):
    site.apply("tensorflow==2.4")
    site.give_gpus("550.54.14", 12040, ",".join(["NVIDIA A100:80"] * 6))
    site.env["STANDIN_USE"] = "p.mb.."
    return site


def visible(user, choice, variable="CUDA_VISIBLE_DEVICES"):
    return through_run(user.prefix, user.env, "--gpus", choice)[variable]


def refusal(user, choice, exit):
    return user.run(
        "run", "--prefix", user.prefix, "--gpus", choice, "--", "true", exit=exit
    ).stderr


@pytest.mark.parametrize(
    ("choice", "wanted"),
    [("3,4", "3,4"), ("04, 0", "4,0"), ("GPU-2", "GPU-2"), ("idle", "1,4,5"), ("idle:2", "1,4")],
)
def test_the_choice(server, choice, wanted):
    assert visible(server, choice) == wanted
    assert visible(server, choice, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID"


@pytest.mark.parametrize(
    "choice", ["6", "GPU-nope", "1,1", "1,", "-1", "first", "idle:0", "idle:x", "1-3"]
)
def test_a_choice_that_would_hide_gpus_in_silence_is_refused(server, choice):
    assert "hint" in refusal(server, choice, 2)


def test_idle_stays_within_what_a_scheduler_granted(server):
    server.env["CUDA_VISIBLE_DEVICES"] = "0, GPU-5"
    assert visible(server, "idle") == "5"
    text = refusal(server, "idle:2", 4)
    assert "GPU 0 runs a process" in text and "GPU 1 is not in CUDA_VISIBLE_DEVICES" in text


def test_no_driver_means_no_idle_gpu(server):
    server.env["STANDIN_NVML"] = "9"
    assert "finds no GPU" in refusal(server, "idle", 4)


def test_jobs_that_start_together_get_different_gpus(server):
    script = "echo $CUDA_VISIBLE_DEVICES; exec sleep 60"
    words = ["run", "--prefix", server.prefix, "--gpus", "idle:1", "--", "sh", "-c", script]
    jobs = [server.start(*words) for _ in range(3)]
    try:
        assert sorted(job.stdout.readline() for job in jobs) == ["1\n", "4\n", "5\n"]
        assert "another gpuenv run" in refusal(server, "idle", 4)
    finally:
        for job in jobs:
            job.kill()
            job.communicate()
    assert visible(server, "idle") == "1,4,5"


def test_amd(site):
    site.run("plan", "torch==2.1.2+rocm5.6", "--gpu", "gfx90a")
    site.apply("--no-selftest")
    for index, used in enumerate([60, 1]):
        properties = f"simd_count 8\ngfx_target_version 90010\ndrm_render_minor {128 + index}\n"
        write(site.root / f"sys/class/kfd/kfd/topology/nodes/{index + 1}/properties", properties)
        device = site.root / f"sys/class/drm/renderD{128 + index}/device"
        write(device / "mem_info_vram_total", f"{64 << 30}\n")
        write(device / "mem_info_vram_used", f"{used << 30}\n")
    env = through_run(site.prefix, site.env | {"HIP_VISIBLE_DEVICES": "0"}, "--gpus", "idle")
    assert env["ROCR_VISIBLE_DEVICES"] == "1" and "HIP_VISIBLE_DEVICES" not in env
