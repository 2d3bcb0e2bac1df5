"""`gaitgen fetch` against a server on the loopback address."""

import hashlib
import io
import socket
import stat
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import gaitgen_ext as gg
from gaitgen_ext.upstream import fetching

pytest.importorskip("gdown")


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out" / "mine").mkdir(parents=True)
    (tmp_path / "out" / "mine" / "opt.txt").write_bytes(b"my own run")
    return tmp_path / "out"


@pytest.fixture
def fetch(cli, out, monkeypatch):
    """Serve `body`, and fetch it into `out`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(body, *flags, status=200, length=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(status)
                self.send_header("Content-Length", str(length or len(body)))
                self.end_headers()
                self.wfile.write(body)

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                return cli("fetch", "--source", f"http://127.0.0.1:{server.server_port}/a.zip", "--out", out, *flags)
            finally:
                server.shutdown()

    return run


def test_the_fetched_weights_open(fetch, out, checkpoints):
    files = contents(checkpoints())
    body = zipped(files)
    status, text = fetch(body, "--sha256", hashlib.sha256(body).hexdigest().upper())
    assert status == 0 and "as expected" in text
    assert contents(out) == {**files, "mine/opt.txt": b"my own run"}
    assert gg.load(out).finished == ("tokenizer", "mask", "residual")


def test_an_existing_folder_is_kept(fetch, out):
    status, text = fetch(zipped({"t2m/mine/opt.txt": "theirs", "t2m/mine/extra": "", "t2m/new/opt.txt": "new"}))
    assert status == 0 and "mine already exists" in text and "not verified" in text
    assert contents(out) == {"mine/opt.txt": b"my own run", "new/opt.txt": b"new"}


@pytest.mark.parametrize("top", ["", "t2m/"])
def test_the_length_estimator_comes_too(fetch, out, top):
    wanted = {"vq/opt.txt": b"", "length_estimator/model/finest.tar": b"weights"}
    assert fetch(zipped({top + name: data for name, data in wanted.items()} | {"__MACOSX/._vq": ""}))[0] == 0
    assert contents(out) == wanted | {"mine/opt.txt": b"my own run"}


GOOD = zipped({"vq/opt.txt": "down_t: 2"})


@pytest.mark.parametrize(
    ("body", "flags", "reply", "cause"),
    [
        (b"<html><title>Google Drive - Quota exceeded</title></html>", (), {}, "over its quota. Download it by hand"),
        (b"gone", (), {"status": 404}, "by hand"),
        (GOOD[:50], (), {"length": len(GOOD)}, "by hand"),
        (GOOD, ("--sha256", "0" * 64), {}, "SHA-256"),
        (zipped({"vq/opt.txt": "", "../../escaped": ""}), (), {}, "points outside"),
        (zipped({"vq/opt.txt": bytes(200_000)}), (), {}, "bytes once unpacked"),
        (bytes(200_000), (), {}, "bytes to download"),
        (zipped({"readme": ""}), (), {}, "no checkpoint folder"),
    ],
    ids=["quota", "missing", "cut short", "checksum", "escape", "bomb", "too large", "no checkpoint"],
)
def test_a_failure_changes_nothing(fetch, out, monkeypatch, body, flags, reply, cause):
    monkeypatch.setattr(fetching, "ARCHIVE_BYTES", 100_000)
    status, text = fetch(body, *flags, **reply)
    assert status == 1 and cause in text
    assert contents(out.parent) == {"out/mine/opt.txt": b"my own run"} and len([*out.iterdir()]) == 1


def test_a_file_placed_by_hand_needs_no_network_and_makes_no_link(cli, out, tmp_path, monkeypatch):
    monkeypatch.delattr(socket, "socket")
    link = zipfile.ZipInfo("vq/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    (archive := tmp_path / "models.zip").write_bytes(zipped({"vq/opt.txt": "", link: "../mine"}))
    assert cli("fetch", "--source", archive, "--out", out)[0] == 0
    assert archive.exists() and (out / "vq/link").is_file() and not (out / "vq/link").is_symlink()
