"""Small real wheels, and a user who installs a framework from them with the real pip."""

import base64
import hashlib
import json
import sys

from .packages import write_archive

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def add_wheel(folder, name, version, code="", requires=(), data=None, files=None):
    """`data` holds the files that go under the environment's own folder, and `files` any that take
    the place of its one module."""
    info = f"{name}-{version}.dist-info"
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    members = (
        (files or {f"{name}.py": code})
        | {
            f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *lines, ""]),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        | {f"{name}-{version}.data/data/{path}": text for path, text in (data or {}).items()}
    )
    rows = [f"{path},sha256={digest(text)},{len(text)}\n" for path, text in members.items()]
    members[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    write_archive(folder / f"{name}-{version}-py3-none-any.whl", members)


def digest(text):
    content = text.encode() if isinstance(text, str) else text
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def as_researcher(site):
    """A user whose lock is TensorFlow 2.4's, but takes this machine's Python."""
    site.wheels = site.home / "wheels"
    site.wheels.mkdir()
    code = "import ctypes, protobuf; ctypes.CDLL('libcudnn.so.8')"
    add_wheel(site.wheels, "tensorflow", "2.4.4", code, ["protobuf"])
    add_wheel(site.wheels, "protobuf", "3.20.3")
    add_wheel(site.wheels, "protobuf", "5.0", "raise TypeError('too new')")
    add_wheel(site.wheels, "ipykernel", "6.0")
    site.env.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(site.wheels))
    site.run("plan", "tensorflow==2.4")
    edit_framework(site, python=f"3.6-{PYTHON}")
    return site


def edit_framework(user, **fields):
    lock = json.loads((user.home / "gpuenv.lock").read_text())
    lock["frameworks"][0].update(fields)
    (user.home / "gpuenv.lock").write_text(json.dumps(lock))
