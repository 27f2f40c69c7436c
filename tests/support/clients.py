"""Loopback servers that pip, uv, conda, micromamba and gpuenv can all download from."""

import base64
import functools
import io
import json
import shutil
import string
import subprocess
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from .packages import write_files

WHEEL = "nvidia_cuda_nvcc_cu11-11.8.89-py3-none-any.whl"
PROBE = "nvidia_cuda_nvcc_cu11-1.0-py3-none-any.whl"
PACKAGE = "nvidia-cuda-nvcc-cu11"
USER, PASSWORD = "ann@example.com", "s3cret"


@dataclass
class Case:
    """A client's settings, and the server and folder that the download then comes from: "disk" if
    no server is asked, or None if it fails. In the texts, %A and its like are the stage's names."""

    clients: str
    name: str
    source: object
    files: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    cwd: str = "."


class Text(string.Template):
    delimiter = "%"


def probe_wheel():
    """The same package as a sound wheel, which the real clients take."""
    info = "nvidia_cuda_nvcc_cu11-1.0.dist-info"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {PACKAGE}\nVersion: 1.0\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return buffer.getvalue()


def links(folder):
    return "".join(f'<a href="{folder}{file}">{file}</a>\n' for file in (WHEEL, PROBE))


@functools.cache
def certificates():
    """ca.pem, also in the hashed folder cas; server.pem; client.crt, client.key and client.pem."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    script = f"""
        {new} -subj /CN=ca -addext keyUsage=keyCertSign -keyout ca.key -out ca.pem
        {new} {leaf} -subj /CN=server -addext subjectAltName=IP:127.0.0.1 -keyout server.pem -out server.pem
        {new} {leaf} -subj /CN=client -keyout client.key -out client.crt
        cat client.crt client.key >client.pem
        mkdir cas; cp ca.pem cas; openssl rehash cas"""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
        files = [path for path in Path(folder).rglob("*") if path.is_file()]
        return {file.relative_to(folder): file.read_bytes() for file in files}


class Routes:
    """Under any folder: an index, a page of links, and a conda channel."""

    def __init__(self, name, world, served):
        self.name, self.world, self.served = name, world, served

    def get(self, path):
        folder, file = path.rsplit("/", 1)
        if not file:
            page = links("../" if folder.endswith(PACKAGE) else "").encode()
            return lambda request: request.reply(page, Content_Type="text/html")
        if file == "repodata.json":
            record = {"name": "probe", "version": "1", "build": "0", "build_number": 0}
            record |= {"depends": [], "subdir": "linux-64", "size": 1, "md5": "0" * 32}
            packages = {"probe-1-0.tar.bz2": record} if folder.endswith("linux-64") else {}
            body = json.dumps({"packages": packages}).encode()
        elif file == PROBE:
            body = probe_wheel()
        elif (self.world.mirror / file).is_file():
            body = (self.world.mirror / file).read_bytes()
        else:
            return None
        self.served.add(self.name + folder.removesuffix("/linux-64").removesuffix("/noarch"))
        return body


class Stage:
    """A, B and C are plain servers, and PROXY is one that answers for any other. EMPTY has nothing.
    LOGIN wants a password, TLS has a CA of its own, and MTLS also wants a client certificate."""

    def __init__(self, site, world, serve, certificate):
        self.site, self.served = site, set()
        login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        home = site.home
        write_files(home, certificates())
        tls = {"certificate": home / "server.pem"}
        options = {"A": {}, "B": {}, "C": {}, "PROXY": {}, "LOGIN": {"authorization": login}}
        options |= {"TLS": tls, "MTLS": tls | {"client_ca": home / "ca.pem"}}
        self.servers = {
            name: serve(routes=Routes(name, world, self.served), **more)
            for name, more in options.items()
        } | {"EMPTY": serve()}
        self.names = {name: server.url for name, server in self.servers.items()}
        self.names |= {"HOME": home, "OTHER_CA": certificate}
        self.names["A_PORT"] = self.servers["A"].server.server_port
        self.names["LOGIN_HOST"] = self.names["LOGIN"].removeprefix("http://")
        (home / "wheels").mkdir()
        shutil.copy(world.mirror / WHEEL, home / "wheels")
        (home / "wheels" / PROBE).write_bytes(probe_wheel())
        (home / "nothing").mkdir()
        site.env.pop("GPUENV_MIRROR")
        # Whatever would leave loopback goes to a proxy that refuses it.
        site.env.update(https_proxy=serve().url, no_proxy="127.0.0.1")

    def set_up(self, case, client):
        """Returns the folder to work in."""
        home, env = self.site.home, self.site.env
        for name, text in case.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(Text(text).substitute(self.names))
        root = home / "miniforge"
        if client == "conda":
            env.update(CONDA_EXE=f"{root}/bin/conda", CONDA_ROOT=str(root))
        if client == "micromamba":
            env.update(MAMBA_EXE=f"{root}/bin/micromamba", MAMBA_ROOT_PREFIX=str(root))
        env.update({name: Text(text).substitute(self.names) for name, text in case.env.items()})
        (home / case.cwd).mkdir(parents=True, exist_ok=True)
        return home / case.cwd

    def source_of(self, command, cwd):
        """Runs a command that downloads. Returns where from, as a case has it, and what it said."""
        self.served.clear()
        result = subprocess.run(
            command, env=self.site.env, cwd=cwd, capture_output=True, text=True, timeout=300
        )
        source = " ".join(sorted(self.served)) or "disk"
        return source if result.returncode == 0 else None, result.stdout + result.stderr

    def gpuenv(self, client):
        request = "ptxas==11.8" if client in ("pip", "uv") else "cuda==11.0"
        return self.site.command("fetch", request, "--to", self.site.home / "out")
