#!/usr/bin/env python3
"""Times `gpuenv export --oci` beside umoci and Buildah, which put the prefix into one layer."""

from __future__ import annotations

import argparse
import tempfile

from measure import GPUENV, run_with_memory

SCRIPTS = {
    "gpuenv": '"$2" export --prefix "$1" --oci "$0/image"',
    "umoci insert, which always compresses": 'umoci init --layout "$0/image"'
    ' && umoci new --image "$0/image:latest"'
    ' && umoci insert --image "$0/image:latest" "$1" /opt/gpuenv',
    "Buildah, not compressing": 'buildah="buildah --root $0/root --runroot $0/run'
    ' --storage-driver vfs" && name=$($buildah from scratch)'
    ' && $buildah copy "$name" "$1" /opt/gpuenv'
    ' && $buildah commit --disable-compression "$name" "oci:$0/image"',
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    prefix = parser.parse_args().prefix
    print("| Tool | Time | Memory |\n|---|---|---|")
    for name, script in SCRIPTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            cost = run_with_memory(["sh", "-c", f"{script} && sync", scratch, prefix, GPUENV])
        print(f"| {name} | {cost.seconds:.1f} s | {cost.peak_mb:.0f} MB |")


if __name__ == "__main__":
    main()
