"""What `plan -r` reads of pyproject.toml, conda's files and projects' own locks."""

import json

import pytest
import tomllib

PLAN = ["plan", "--no-lock", "--driver", "570.86.10", "--gpu", "A100"]
INDEX = "https://download.pytorch.org/whl"
PROJECT = '[project]\nname = "demo"\nversion = "1"\n'
PEP_621 = f"""{PROJECT}dependencies = ["torch==2.0.1", "einops"]
[project.optional-dependencies]
vision = ["torchvision==0.15.2"]
All_Parts = ["demo[vision]"]
[dependency-groups]
audio = ["torchaudio"]
dev = [{{ include-group = "audio" }}]
"""
UV_SOURCES = f"""{PROJECT}dependencies = ["torch==2.9.1"]
[tool.uv.sources]
torch = [
  {{ index = "gpu", marker = "sys_platform == 'linux'" }},
  {{ index = "cpu", marker = "sys_platform == 'darwin'" }},
]
[[tool.uv.index]]
name = "gpu"
url = "{INDEX}/cu126"
explicit = true
[[tool.uv.index]]
name = "cpu"
url = "{INDEX}/cpu"
explicit = true
"""
POETRY = f"""[tool.poetry]
name = "demo"
[tool.poetry.dependencies]
python = ">=3.9, <3.11"
torch = {{ version = "~2.1", source = "pytorch" }}
torchvision = {{ version = "^0.16", optional = true }}
[tool.poetry.extras]
vision = ["torchvision"]
[[tool.poetry.source]]
name = "pytorch"
url = "{INDEX}/cu118"
priority = "explicit"
"""
POETRY_LOCK = """[[package]]
name = "torch"
version = "2.1.1+cu118"
optional = false
files = []
[metadata]
content-hash = "0"
"""
UV_LOCK = """version = 1
requires-python = ">=3.10"
[[package]]
name = "demo"
source = { virtual = "." }
dependencies = [{ name = "peft" }, { name = "jax", marker = "sys_platform == 'darwin'" }]
[package.optional-dependencies]
vision = [{ name = "torchvision" }]
[[package]]
name = "peft"
version = "0.14.0"
source = { registry = "https://example.com/simple" }
dependencies = [{ name = "torch" }]
""" + "".join(
    f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
    'source = { registry = "https://example.com/simple" }\n'
    for name, version in (("torch", "2.5.1"), ("torchvision", "0.20.1"), ("jax", "0.6.2"))
)
PYLOCK = """lock-version = "1.0"
extras = ["vision"]
[[packages]]
name = "torch"
version = "2.5.1"
[[packages]]
name = "torchvision"
version = "0.20.1"
marker = "'vision' in extras"
"""
CONDA = """name: paint
channels: [pytorch, defaults]
dependencies:
  - python=3.8.5
  - cudatoolkit=11.3
  - pytorch::pytorch=1.11.0
  - torchvision = 0.12
  - ffmpeg
  - pip:
    - einops==0.3.0
"""
TORCH_1_11 = {"torch": "1.11.0+cu113", "torchvision": "0.12.0+cu113"}


def builds(plan):
    return {f["name"]: f"{f['version']}+{f['variant']}" for f in plan["frameworks"]}


def plan_file(user, name, text, *words, exit=0):
    (user.home / name).write_text(text)
    return user.json(*PLAN, "-r", name, *words, exit=exit)


CASES = [
    ("pyproject.toml", PEP_621, {"torch": "2.0.1+cu117"}),
    ("pyproject.toml", UV_SOURCES, {"torch": "2.9.1+cu126"}),
    ("pyproject.toml", POETRY, {"torch": "2.1.2+cu118"}),
    ("poetry.lock", POETRY_LOCK, {"torch": "2.1.1+cu118"}),
    ("uv.lock", UV_LOCK, {"torch": "2.5.1+cu124"}),
    ("pylock.toml", PYLOCK, {"torch": "2.5.1+cu124"}),
    ("environment.yaml", CONDA, TORCH_1_11),
    ("env.yml", "dependencies: [pytorch, pytorch-cuda=11.7]", {"torch": "2.0.1+cu117"}),
    ("env.yml", "dependencies: [tensorflow-gpu, cudatoolkit=11.0]", {"tensorflow": "2.4.4+None"}),
    ("env.yml", "dependencies: [pytorch=1.12, cudatoolkit>=10]", {"torch": "1.12.1+cu116"}),
    (
        "env.yml",
        "dependencies: [pytorch=2.0.0, torchvision=0.15.0]",
        {"torch": "2.0.0+cu117", "torchvision": "0.15.1+cu117"},
    ),
    ("env.yml", "dependencies: [pytorch, python=3.7]", {"torch": "1.13.1+cu117"}),
    (
        "spec.txt",
        "pytorch=1.11.0=py3.8_cuda11.3_cudnn8.2.0_0\ntorchvision=0.12.0=pypi_0",
        TORCH_1_11,
    ),
    (
        "spec.txt",
        "@EXPLICIT\nhttps://example.com/linux-64/pytorch-2.1.2-py3.10_cuda11.8_cudnn8.7.0_0.tar.bz2",
        {"torch": "2.1.2+cu118"},
    ),
]


@pytest.mark.parametrize(("name", "text", "expected"), CASES)
def test_each_format_gives_its_builds_however_it_is_saved_or_piped(user, name, text, expected):
    assert builds(plan_file(user, name, text)) == expected
    (user.home / name).write_text(text.replace("\n", "\r\n"), encoding="utf-16")
    assert builds(user.json(*PLAN, "-r", name)) == expected
    if name != "env.yml":
        assert (
            builds(json.loads(user.run(*PLAN, "--json", "-r", "-", input=text).stdout)) == expected
        )


@pytest.mark.parametrize(
    ("name", "text", "words", "added"),
    [
        ("pyproject.toml", PEP_621, ["--extra", "all-parts"], "torchvision"),
        ("pyproject.toml", PEP_621, ["--group", "dev"], "torchaudio"),
        ("pyproject.toml", POETRY, ["--extra", "vision"], "torchvision"),
        ("uv.lock", UV_LOCK, ["--extra", "vision"], "torchvision"),
        ("pylock.toml", PYLOCK, ["--extra", "vision"], "torchvision"),
    ],
)
def test_optional_parts_come_only_when_named(user, name, text, words, added):
    assert list(builds(plan_file(user, name, text, *words))) == ["torch", added]
    assert "has no" in plan_file(user, name, text, words[0], "absent", exit=2)["error"]["message"]


def test_what_is_not_planned_is_named(user):
    plan = plan_file(user, "environment.yml", CONDA)
    assert (sorted(plan["passed_over"]), plan["requires_python"]) == (["einops", "ffmpeg"], "==3.8")


def test_poetrys_lock_goes_with_its_pyproject(user):
    (user.home / "pyproject.toml").write_text(POETRY)
    (user.home / "poetry.lock").write_text(POETRY_LOCK)
    assert builds(user.json(*PLAN, ".")) == {"torch": "2.1.1+cu118"}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("setup.py", "setup(install_requires=['torch'])", "gpuenv sync reads"),
        ("pyproject.toml", PROJECT + 'dynamic = ["dependencies"]', "gpuenv sync reads"),
        ("Pipfile", "[packages]", "Pipenv"),
        ("pixi.toml", "[dependencies]", "pixi"),
        ("pyproject.toml", "[tool.black]", "no [project] table"),
        ("pyproject.toml", PROJECT + "dependencies = [", "line 4"),
        ("pyproject.toml", PROJECT + 'dependencies = "torch"', "project.dependencies"),
        (
            "pyproject.toml",
            UV_SOURCES.replace('name = "gpu"', 'name = "x"'),
            "no [[tool.uv.index]]",
        ),
        ("uv.lock", UV_LOCK.replace('name = "peft"\n', 'name = "x"\n'), "no such package"),
        ("env.yml", "- torch", "no conda environment"),
        ("env.yml", "dependencies:\n\t- pytorch", "env.yml:2"),
        ("env.yml", "dependencies:\n- pytorch\n- cpuonly", "CPU"),
        ("env.yml", "dependencies:\n- pip:\n  - einops\n  - torch==two", "env.yml:4"),
        ("pyproject.toml", PEP_621.replace('"torch==2.0.1", ', ""), "--extra vision"),
        ("r.txt", "peft\n", "gpuenv sync will find it"),
    ],
)
def test_what_cannot_be_read_is_named(user, name, text, said):
    (user.home / name).write_text(text)
    assert said in user.error(*PLAN, "-r", name, exit=2)[1]


@pytest.mark.parametrize(
    "lines",
    [
        "torch\ntorch_scatter==2.1.2+pt21cu118",
        "-f https://example.com/whl/torch-2.1.0+cu118.html\ntorch\ntorch_scatter",
        "torch\nhttps://example.com/flash_attn-2.6.3+cu123torch2.1cxx11abiFALSE-cp310-cp310-linux_x86_64.whl",
    ],
)
def test_an_extensions_tag_names_its_torch(user, lines):
    assert builds(plan_file(user, "r.txt", lines))["torch"].startswith("2.1.")


def test_the_choice_is_printed_for_uv_and_for_pip(user):
    request = ["plan", "torch==2.1.2+cu118", "torchvision", "--format"]
    assert user.run(*request, "constraints").stdout.splitlines() == [
        f"--extra-index-url {INDEX}/cu118",
        "torch==2.1.2+cu118",
        "torchvision==0.16.2+cu118",
        "numpy<2",
    ]
    settings = user.run(*request, "uv").stdout
    assert "torch==2.1.2+cu118" in tomllib.loads(settings)["tool"]["uv"]["constraint-dependencies"]
    project = PROJECT + 'dependencies = ["torch", "torchvision"]\n' + settings
    assert builds(plan_file(user, "pyproject.toml", project))["torchvision"] == "0.16.2+cu118"
    assert not (user.home / "gpuenv.lock").exists()
