"""A conda channel, a package index and a flat mirror of the same archives, on nginx on loopback."""

from __future__ import annotations

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CONFIG = """
daemon off; master_process off; user root root; pid nginx.pid; error_log error.log;
events {{}}
http {{
  access_log off; sendfile on; sendfile_max_chunk 1m;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
  uwsgi_temp_path t; scgi_temp_path t;
  server {{ listen 127.0.0.1:{port}; root site; }}
}}
"""


def lay_out(site: Path, mirror: Path, archives: list[dict[str, Any]]) -> None:
    """The packages get no dependencies, so that every tool installs exactly these files."""
    (site / "flat").mkdir(parents=True)
    for subdir in ("linux-64", "noarch"):
        index: dict[str, Any] = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}}
        (site / "channel" / subdir).mkdir(parents=True)
        for archive in (a for a in archives if a.get("subdir") == subdir):
            file = archive["file"]
            (site / "channel" / subdir / file).symlink_to(mirror / file)
            build = file.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 1)[1]
            record = {key: archive[key] for key in ("name", "version", "sha256", "size", "subdir")}
            record |= {"build": build, "build_number": 0, "depends": []}
            record |= {"noarch": "generic"} if subdir == "noarch" else {}
            index["packages.conda" if file.endswith(".conda") else "packages"][file] = record
        (site / "channel" / subdir / "repodata.json").write_text(json.dumps(index))
    for archive in archives:
        (site / "flat" / archive["file"]).symlink_to(mirror / archive["file"])


@contextmanager
def serving(folder: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "nginx.conf").write_text(CONFIG.format(port=port))
    command = ["nginx", "-p", str(folder), "-e", "error.log", "-c", "nginx.conf"]
    with subprocess.Popen(command) as nginx:
        time.sleep(0.5)
        try:
            yield port
        finally:
            nginx.terminate()
