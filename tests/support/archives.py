"""Takes packages apart and puts them together again, without mlpack."""

import hashlib
import io
import json
import tarfile


def members_of(package):
    with tarfile.open(package, "r:") as archive:
        return [(member.name, archive.extractfile(member).read()) for member in archive]


def write_members(path, members):
    with tarfile.open(path, "w") as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def rebuilt(package, path, change):
    """A copy after change(manifest, files), with all its digests right again."""
    files = dict(members_of(package))
    manifest = json.loads(files["manifest.json"])
    change(manifest, files)
    for entry in manifest["files"]:
        content = files[entry["path"]]
        entry.update(size=len(content), sha256=hashlib.sha256(content).hexdigest())
    files["manifest.json"] = json.dumps(manifest).encode()
    files["manifest.sha256"] = (
        f"{hashlib.sha256(files['manifest.json']).hexdigest()}  manifest.json\n".encode()
    )
    return write_members(path, files.items())
