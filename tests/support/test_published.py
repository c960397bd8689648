"""The corpus is fetched once, from a mirror or its publishers, and only as it is pinned."""

import functools
import http.server
import threading

import pytest
from published import digest, fetch

ENTRY = {"file": "net/model.onnx", "sha256": digest(b"model")}


@pytest.fixture
def publisher(tmp_path):
    """Its folder, and the address of an entry there."""
    folder = tmp_path / "publisher"
    (folder / "net").mkdir(parents=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield folder, lambda entry: f"http://127.0.0.1:{server.server_port}/{entry['file']}"
        server.shutdown()


def test_a_download_is_checked_and_kept(tmp_path, publisher):
    (folder, address), kept = publisher, tmp_path / "corpus" / ENTRY["file"]
    get = functools.partial(fetch, [ENTRY], tmp_path / "corpus", tmp_path / "no mirror", address)
    with pytest.raises(OSError, match="404"):
        get()
    (folder / ENTRY["file"]).write_bytes(b"another")
    with pytest.raises(ValueError, match="pins"):
        get()
    assert not kept.exists()
    (folder / ENTRY["file"]).write_bytes(b"model")
    get()
    (folder / ENTRY["file"]).unlink()
    get()
    assert kept.read_bytes() == b"model"


def test_a_mirrors_copy_under_any_name_saves_the_download(tmp_path, publisher):
    (tmp_path / "mirror/deep").mkdir(parents=True)
    (tmp_path / "mirror/deep/copy.onnx").write_bytes(b"model")
    fetch([ENTRY], tmp_path / "corpus", tmp_path / "mirror", publisher[1])
    assert (tmp_path / "corpus" / ENTRY["file"]).read_bytes() == b"model"
