"""Reads and writes OCI image layouts."""

import gzip
import hashlib
import json

from .packages import tar_bytes

OCI = "application/vnd.oci.image"


def blob(layout, descriptor):
    path = layout / "blobs" / descriptor["digest"].replace(":", "/")
    assert path.stat().st_size == descriptor["size"]
    return path


def tags(layout):
    entries = json.loads((layout / "index.json").read_text())["manifests"]
    return {entry["annotations"]["org.opencontainers.image.ref.name"]: entry for entry in entries}


def read_image(layout, tag="latest"):
    """The manifest, the configuration and the environment."""
    manifest = json.loads(blob(layout, tags(layout)[tag]).read_text())
    config = json.loads(blob(layout, manifest["config"]).read_text())
    return manifest, config, dict(pair.split("=", 1) for pair in config["config"]["Env"])


def write_base(layout, settings, architectures=("arm64", "amd64")):
    """A small image for several platforms, as a registry serves them."""

    def add(kind, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(content).hexdigest()
        (layout / "blobs/sha256" / digest).write_bytes(content)
        return {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    (layout / "blobs/sha256").mkdir(parents=True)
    entries = []
    for architecture in architectures:
        tar = tar_bytes({"etc/base": architecture.encode()})
        platform = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(tar).hexdigest()}"]}
        config = add("config.v1+json", platform | {"config": settings, "rootfs": rootfs})
        layers = [add("layer.v1.tar+gzip", gzip.compress(tar))]
        manifest = {"schemaVersion": 2, "config": config, "layers": layers}
        entries.append(add("manifest.v1+json", manifest) | {"platform": platform})
    index = add("index.v1+json", {"schemaVersion": 2, "manifests": entries})
    index["annotations"] = {"org.opencontainers.image.ref.name": "12"}
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [index]}))
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return layout
