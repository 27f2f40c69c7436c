"""Miniature projects, synced by the real uv from real wheels in a folder or on loopback."""

import hashlib
import shutil
import subprocess

from . import packages
from .elf import elf
from .gpu_code import cubin, cubin_fatbin
from .user import REPOSITORY
from .wheels import add_wheel

UV = REPOSITORY / "build/uv/bin/uv"
A100 = ["--driver", "580.65.06", "--gpu", "A100"]
H100 = ["--driver", "580.65.06", "--gpu", "H100"]
CUDART = "nvidia/cuda_runtime/lib/libcudart.so.12"


def kernels(*native, cuda="12.4", **options):
    """An extension with code for these compute capabilities, and CUDA's runtime linked in."""
    return elf("k.so", sections=cubin_fatbin(cubin(cuda), native=native), **options)


def add_gpu_package(folder, name, version, *native, code="", requires=(), **options):
    files = {f"{name}/__init__.py": code, f"{name}/k.so": kernels(*native, **options)}
    add_wheel(folder, name, version, requires=requires, files=files)


def add_torch(folder, version, symbols=(), requires=()):
    """A stand-in that has the real wheel's layout, and defines these symbols."""
    source = folder.parent / "c10.c"
    source.write_text("".join(f"int {symbol}() {{ return 1; }}\n" for symbol in symbols))
    files = {
        "torch/__init__.py": f"__version__ = '{version}'",
        "torch/lib/libc10.so": packages.compile_shared("-xc", source, "-Wl,-soname,libc10.so"),
    }
    add_wheel(folder, "torch", version, requires=requires, files=files)


def add_extension(folder, name, version, symbol):
    """A real shared library that needs one of torch's symbols."""
    source = folder.parent / "extension.c"
    source.write_text(f"int {symbol}();\nint run() {{ return {symbol}(); }}\n")
    framework = folder.parent / "libc10.so"
    framework.write_bytes(packages.compile_shared("-xc", "/dev/null", "-Wl,-soname,libc10.so"))
    library = packages.compile_shared("-Wl,--no-as-needed", framework, "-xc", source)
    files = {f"{name}/__init__.py": "", f"{name}/_C.so": library}
    add_wheel(folder, name, version, requires=["torch"], files=files)


def index_files(wheels, root):
    """The wheels as a simple index, laid out as PyTorch's are, for the loopback server."""
    files, pages = {}, {}
    for wheel in wheels:
        content = wheel.read_bytes()
        files[f"{root}/{wheel.name}"] = content
        link = f"../{wheel.name.replace('+', '%2B')}#sha256={hashlib.sha256(content).hexdigest()}"
        page = f"{root}/{wheel.name.split('-')[0].replace('_', '-')}/"
        pages[page] = pages.get(page, b"") + f'<a href="{link}">{wheel.name}</a>\n'.encode()
    for page, text in pages.items():
        files[page] = lambda request, text=text: request.reply(text, Content_Type="text/html")
    return files


class Developer:
    """A user with a project, whose mirror has a few plain packages."""

    def __init__(self, user):
        self.user = user
        self.folder = user.home / "project"
        self.venv = self.folder / ".venv"
        self.lock = self.folder / "gpuenv.lock"
        self.wheels = user.home / "wheels"
        for folder in (self.folder, self.wheels, user.home / "bin"):
            folder.mkdir()
        (user.home / "bin/uv").symlink_to(UV)
        user.env.update(PATH=f"{user.home}/bin:/usr/bin:/bin", GPUENV_MIRROR=str(self.wheels))
        add_wheel(self.wheels, "plain", "1.0", "VERSION = 1")
        add_wheel(self.wheels, "other", "1.0", "VERSION = 1")

    def with_archives(self, world):
        self.user.data = world.data
        shutil.copytree(world.mirror, self.wheels, dirs_exist_ok=True)

    def write(self, text, name="requirements.txt"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def sync(self, *words, exit=0):
        return self.user.json("sync", self.folder, *words, exit=exit)

    def refusal(self, *words, exit):
        return self.user.error("sync", self.folder, *words, exit=exit)

    def on_prefix(self, command, *words, exit=0):
        return self.user.json(command, *words, "--prefix", self.venv, exit=exit)

    def python(self, *words, env=None, check=True):
        """As cron would start it: with nothing activated, and next to no variables."""
        command = [self.venv / "bin/python", *words]
        env = {"HOME": str(self.user.home)} | (env or {})
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        assert not check or result.returncode == 0, result.stderr
        return result.stdout.strip() if check else result

    def pip(self, *words, check=True):
        env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.wheels)}
        return self.python("-m", "pip", *words, env=env, check=check)


def versions(report):
    return {package["name"]: package["version"] for package in report["packages"]}
