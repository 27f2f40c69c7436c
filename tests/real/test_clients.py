"""The real clients download from where the quick tier expects gpuenv to. Only loopback is asked."""

import shutil

from support.client_cases import each_case
from support.clients import PACKAGE, Stage
from support.user import slow


def command_of(client, conda_tool, cwd):
    if client == "micromamba":
        return [shutil.which(client), "search", "probe"]
    program = conda_tool(client) / "bin" / client
    if client == "conda":
        return [program, "search", "probe"]
    if client == "pip":
        options = ["--no-input", "--no-cache-dir", "--disable-pip-version-check", "--retries", "0"]
        return [program, "download", *options, f"{PACKAGE}==1.0"]
    # Only a project's own requirements are bound by its [tool.uv.sources].
    pinned = any("sources" in file.read_text() for file in cwd.glob("pyproject.toml"))
    wanted = ["-r", "pyproject.toml"] if pinned else [f"{PACKAGE}==1.0"]
    return [program, "pip", "install", "--python", "/usr/bin/python3", "--target", "site", *wanted]


@each_case(conda=slow)
def test_the_client_and_gpuenv_agree(site, world, serve, certificate, conda_tool, client, case):
    stage = Stage(site, world, serve, certificate)
    cwd = stage.set_up(case, client)
    site.env.update(CONDA_REMOTE_MAX_RETRIES="0", MAMBA_REMOTE_MAX_RETRIES="0", UV_HTTP_RETRIES="0")
    source, said = stage.source_of(command_of(client, conda_tool, cwd), cwd)
    assert source == case.source, said
    assert stage.source_of(stage.gpuenv(client), cwd)[0] == source
