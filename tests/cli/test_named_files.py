"""Files and folders that a user names as requirements, as data and as hosts."""

import json

import pytest
from support.user import REPOSITORY

PLAN = ["plan", "--no-lock", "--driver", "570.86.10", "--gpu", "A100"]
INDEX = "https://example.com/whl"


def write(user, files):
    for name, text in files.items():
        (user.home / name).parent.mkdir(parents=True, exist_ok=True)
        (user.home / name).write_text(text)


def build(user, *words):
    first = user.json(*PLAN, *words)["frameworks"][0]
    return first["name"], first["version"], first["variant"]


@pytest.mark.parametrize("words", [["."], ["jax/"], ["requirements.txt"], ["-r", "jax"]])
def test_a_path_stands_for_its_requirements(user, words):
    write(user, dict.fromkeys(["requirements.txt", "jax/requirements.txt"], "torch==2.1.2+cu118"))
    assert build(user, *words) == ("torch", "2.1.2", "cu118")


def test_a_name_is_not_taken_for_a_folder(user):
    write(user, {"jax/requirements.txt": "torch"})
    assert build(user, "jax")[0] == "jax"


def test_an_index_serves_every_file(user):
    write(user, {"a.txt": f"--pre --index-url {INDEX}/cu118", "b.txt": "torch==2.1.2"})
    assert build(user, "-r", "a.txt", "-r", "b.txt") == ("torch", "2.1.2", "cu118")
    write(user, {"a.txt": f"--index-url {INDEX}/cpu"})
    assert user.error(*PLAN, "-r", "a.txt", "-r", "b.txt", exit=2)[0] == "cpu_build"


def test_a_stale_extra_index_does_not_bind(user):
    write(user, {"r.txt": f"--extra-index-url {INDEX}/cu121\ntorch==2.8.0\n"})
    assert build(user, "-r", "r.txt") == ("torch", "2.8.0", "cu128")


def test_the_index_that_is_printed_for_onnx_runtime_gives_the_same_build(user):
    printed = user.run(*PLAN, "onnxruntime-gpu==1.17.1+cuda12").stdout.split()
    index = printed[printed.index("--index-url") + 1]
    write(user, {"r.txt": f"--index-url {index}\nonnxruntime-gpu==1.17.1\n"})
    assert build(user, "-r", "r.txt") == ("onnxruntime-gpu", "1.17.1", "cuda12")


def test_markers_and_wheels_on_the_command_line(user):
    wheel = "w/torch-2.1.2+cu118-cp310-cp310-linux_x86_64.whl"
    assert build(user, "jax; platform_machine == 's390x'", wheel) == ("torch", "2.1.2", "cu118")
    assert "does not say its version" in user.error(*PLAN, "torch @ file:///work", exit=2)[1]


@pytest.mark.parametrize(
    ("files", "count", "said"),
    [
        (lambda n: {"r.txt": "jax\n" + "a\n" * (n - 1)}, 100_000, "100,000 lines"),
        (lambda n: {"r.txt": "jax\n" * n}, 1000, "1,000 lines about GPU packages"),
        (lambda n: {"r.txt": "jax\n" + "?\n" * n}, 1000, "r.txt:1002: '?' is not a requirement"),
        (lambda n: {"r.txt": "jax\n" + "a" * n}, 2**20, "1 MiB on one line"),
        (lambda n: {"r.txt": "jax" + "".join(f"\n-f {i}" for i in range(n))}, 100, "100 indexes"),
        (lambda n: {"r.txt": "-r b", "b": "jax #".ljust(n - 4)}, 2**25, "32 MiB"),
        (
            lambda n: (
                {"r.txt": "".join(f"-r {i}\n" for i in range(1, n))}
                | {str(i): "jax" for i in range(1, n)}
            ),
            1000,
            "1,000 files",
        ),
    ],
    ids=["lines", "planned", "unread", "line", "indexes", "bytes", "files"],
)
@pytest.mark.sweep
def test_the_limits_of_requirements(user, files, count, said):
    user.cap(megabytes=400, seconds=60)
    write(user, files(count))
    assert build(user, "-r", "r.txt")[0] == "jax"
    write(user, files(count + 1))
    assert said in user.error(*PLAN, "-r", "r.txt", exit=2)[1]


def test_the_checkouts_own_data_is_an_overlay_that_changes_nothing(user):
    overlay = ["--data", REPOSITORY / "compat"]
    assert user.json(*PLAN, "tensorflow", *overlay) == user.json(*PLAN, "tensorflow")


def test_a_data_file_may_be_named_in_capitals(user):
    document = json.loads((REPOSITORY / "compat/tensorflow.json").read_text())
    row = document["builds"][-1] | {"releases": ["2.99.0"]}
    write(user, {"data/X.JSON": json.dumps(document | {"builds": [row]}), "data/README": "Ours."})
    assert build(user, "tensorflow", "--data", "data")[1] == "2.99.0"


def test_a_note_among_host_files_is_passed_over_and_a_damaged_file_is_not(user):
    host = (REPOSITORY / "tests/fixtures/schema-1/host.json").read_text()
    write(user, {"hosts/gpu01.txt": host, "hosts/README.md": "Our nodes."})
    words = ["plan", "--no-lock", "tensorflow==2.4", "--host", "hosts"]
    assert any("hosts/README.md" in item["message"] for item in user.json(*words)["warnings"])
    write(user, {"hosts/gpu02": "ssh: no route to host"})
    assert user.error(*words, exit=2)[0] == "bad_host_file"
