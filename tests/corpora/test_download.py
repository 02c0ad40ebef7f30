import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random
from types import SimpleNamespace

import pytest

from avsr.data.directory import read_directory
from avsr.errors import UserError
from avsr.io.locks import locked
from avsr.recipe.prepare import prepare
from tests.corpora.builders import ALIGNMENT, clip_ids, put, snapshot

VIDEO = Random(0).randbytes(40_000)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server, self.path.removeprefix("/records/3625687/files/")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if site.ranges else 0
        site.requests.append((name, start))
        if name in site.refused or "python" in self.headers["User-Agent"].lower():
            self.send_error(403)
            return
        if self.path == "/api/records/3625687":
            body = site.record or json.dumps({"files": list(self.entries())}).encode()
        else:
            body = site.tampered.get(name, site.files[name])[start:]
        fault = site.faults[name].pop(0) if site.faults.get(name) else None
        self.send_response(503 if fault == "busy" else 206 if start else 200)
        self.send_header("Content-Length", str(0 if fault == "busy" else len(body)))
        self.end_headers()
        self.wfile.write({"busy": b"", "cut": body[: len(body) // 2], None: body}[fault])

    def entries(self):
        for name, data in self.server.files.items():
            digest = hashlib.md5(data).hexdigest()
            if name == "s2.zip":
                yield {"filename": name, "filesize": len(data), "checksum": digest}
            else:
                yield {"key": name, "size": len(data), "checksum": f"md5:{digest}"}

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def site(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    first = {f"s1/{clip}.mpg": VIDEO for clip in ["bbaf2n", *clip_ids()[:7]]}
    server.files = {
        "s1.zip": zipped({"s1/": "", **first, "__MACOSX/s1/._bbaf2n.mpg": "x"}),
        "s2.zip": zipped({f"s2/{clip}.mpg": VIDEO for clip in clip_ids()[7:11]}),
        "alignments.zip": zipped({"alignments/s5/bbaf2n.align": ALIGNMENT}),
    }
    server.requests, server.faults, server.tampered = [], {}, {}
    server.ranges, server.record, server.waits = True, None, []
    server.refused = set()
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=server.waits.append))
    monkeypatch.setenv("AVSR_GRID_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def starts(site, name):
    return [start for asked, start in site.requests if asked == name]


def test_nothing_is_fetched_twice_and_a_rerun_asks_for_nothing(site, tmp_path):
    prepare("grid", tmp_path, download="s1")
    prepare("grid", tmp_path, download="s1, S2")
    assert [starts(site, name) for name in site.files] == [[0], [0], [0]]
    found = {each.id: each for each in read_directory(tmp_path / "data" / "all")}
    assert len(found) == 12
    assert found["s1_bbaf2n"].video == tmp_path / "downloads/s1/bbaf2n.mpg"
    assert len(found["s1_bbaf2n"].words) == 6
    names = {path.name for path in (tmp_path / "downloads").iterdir()}
    assert names - {".lock"} == {"alignments", "s1", "s2"}
    site.requests.clear()
    before = snapshot(tmp_path)
    prepare("grid", tmp_path, download="s1,s2")
    assert not site.requests and snapshot(tmp_path) == before


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_resumes_in_the_next_run(site, tmp_path, ranges):
    site.ranges, site.faults = ranges, {"s1.zip": ["cut", *["busy"] * 5]}
    options = {"download": "s1", "corpus": tmp_path / "my grid"}
    with pytest.raises(UserError, match="answered 503; run again to resume"):
        prepare("grid", tmp_path / "out", **options)
    assert not (tmp_path / "my grid/s1").exists()
    prepare("grid", tmp_path / "out", **options)
    assert (starts(site, "s1.zip")[-1] > 0) == ranges
    assert (tmp_path / "my grid/s1/bbaf2n.mpg").read_bytes() == VIDEO


def test_a_busy_server_is_waited_for(site, tmp_path):
    site.faults = {"/api/records/3625687": ["busy"], "s1.zip": ["busy"] * 3}
    prepare("grid", tmp_path, download="s1")
    assert (tmp_path / "downloads/s1/bbaf2n.mpg").read_bytes() == VIDEO
    assert site.waits == [4, 8]


@pytest.mark.parametrize("name", ["/api/records/3625687", "s1.zip"])
def test_a_refusal_is_explained_and_not_retried(site, tmp_path, name):
    site.refused = {name}
    with pytest.raises(UserError, match=r"refused the request \(403\).*in a browser.*--corpus"):
        prepare("grid", tmp_path, download="s1")
    assert starts(site, name) == [0]


def test_a_wrong_checksum_is_refused_and_then_fetched_afresh(site, tmp_path):
    site.tampered["s1.zip"] = site.files["s1.zip"][::-1]
    with pytest.raises(UserError, match="wrong checksum"):
        prepare("grid", tmp_path, download="s1")
    site.tampered.clear()
    prepare("grid", tmp_path, download="s1")
    assert starts(site, "s1.zip") == [0, 0]


def test_no_member_is_written_outside_its_folder(site, tmp_path):
    site.files["alignments.zip"] = zipped({"../../stray": "x", f"{tmp_path}/stray": "x"})
    prepare("grid", tmp_path / "out", download="s1")
    folder = tmp_path / "out/downloads/alignments"
    assert [folder in path.parents for path in tmp_path.rglob("stray")] == [True, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"download": "s21"}, "no video of 's21'"),
        ({"download": ""}, "no video of ''"),
        ({"download": "s1,s2", "unseen_speakers": "s3"}, "no clips of 's3'"),
        ({"download": "s2", "overlapped_list": "s1/bbaf2n"}, "names no clip"),
    ],
)
def test_wrong_options_are_refused_before_any_request(site, tmp_path, options, message):
    if "overlapped_list" in options:
        options = options | {"overlapped_list": put(tmp_path, "list", options["overlapped_list"])}
    with pytest.raises(UserError, match=message):
        prepare("grid", tmp_path, **options)
    assert not site.requests


def test_two_runs_do_not_download_into_one_folder(site, tmp_path):
    with locked(tmp_path / "grid"), pytest.raises(UserError, match="another run"):
        prepare("grid", tmp_path / "out", corpus=tmp_path / "grid", download="s1")
    assert not starts(site, "s1.zip")


def test_a_folder_in_the_way_is_kept(tmp_path):
    kept = put(tmp_path, "grid/s1/bbaf2n.wav")
    with pytest.raises(UserError, match="in the way"):
        prepare("grid", tmp_path / "out", corpus=tmp_path / "grid", download="s1")
    assert kept.exists()


def test_a_wrong_site_or_a_full_disk_gives_one_line(site, tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"has no s3\.zip"):
        prepare("grid", tmp_path, download="all")
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match="GB free"):
        prepare("grid", tmp_path, download="s1")
    site.record = b"<html>Log in</html>"
    with pytest.raises(UserError, match="not a Zenodo record"):
        prepare("grid", tmp_path, download="s1")
    assert not starts(site, "alignments.zip")
