"""Models by name: the included one, and downloads from a stand-in hub on this machine."""

import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
import yaml

import avsr as package
from avsr.recognizers.named.catalogue import named_models
from avsr.recognizers.saved import SavedModel
from avsr.recognizers.source import find_model
from tests.recognizers import checkpoints

SETTINGS = [80, 7, {"rel_pos_type": "latest"}]


def pickled(weights):
    torch.save(weights, buffer := io.BytesIO())
    return buffer.getvalue()


class Hub(BaseHTTPRequestHandler):
    """Serves `files`. After `allowance` bytes in all, it breaks every connection."""

    def do_GET(self):
        hub, start = self.server, int(self.headers.get("Range", "bytes=0-")[6:-1])
        body = hub.files[self.path][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        hub.sent += self.wfile.write(body[: max(0, hub.allowance - hub.sent)])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """`auto-avsr` as it is shipped, but with small files of random weights."""
    weights = checkpoints.checkpoint(older=True)
    contents = {
        "weights": pickled({f"avsr.{key}": value for key, value in weights.items()}),
        "settings": json.dumps(SETTINGS).encode(),
        "tokens": checkpoints.UNITS.encode(),
        "lm": pickled(checkpoints.language_model()),
        "lm_settings": json.dumps({"pos_enc": "none", "head": 2}).encode(),
    }
    entry = named_models()["auto-avsr"].model_dump(exclude_unset=True, exclude={"name"})
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.sent, server.allowance = {}, 0, 10**9
        for role, file in entry["files"].items():
            path = f"/{role}/{file['url'].rpartition('/')[2]}"
            server.files[path] = contents[role]
            file["url"] = f"http://127.0.0.1:{server.server_port}{path}"
            file["sha256"] = hashlib.sha256(contents[role]).hexdigest()
            file["megabytes"] = len(contents[role]) / 1e6
        (tmp_path / "models.yaml").write_text(yaml.safe_dump({"auto-avsr": entry}))
        monkeypatch.setenv("AVSR_MODELS", str(tmp_path / "models.yaml"))
        monkeypatch.setenv("AVSR_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("avsr.io.download._CHUNK", 100)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def silent(tmp_path):
    mouth = np.random.default_rng(0).integers(256, size=(12, 96, 96), dtype=np.uint8)
    np.savez(tmp_path / "a.npz", mouth=mouth, found=np.ones(12, bool), audio=np.zeros(7680, "f4"))
    return tmp_path / "a.npz"


def is_cached(avsr):
    return {x["name"]: x["cached"] for x in json.loads(avsr("models", "--json").out)}["auto-avsr"]


def test_one_command_downloads_converts_and_reads_and_the_next_needs_no_hub(avsr, hub, silent):
    assert not is_cached(avsr)
    first = avsr("transcribe", silent, "--model", "auto-avsr")
    assert first.status == 0 and "non-commercial" in first.err and "Amanvir" in first.err
    hub.files.clear()
    again = avsr("transcribe", silent, "--model", "auto-avsr")
    assert (again.status, again.out) == (0, first.out) and "licence" not in again.err
    saved = SavedModel.load(find_model("auto-avsr"))
    assert saved.lm and (saved.config.search.lm_weight, saved.config.search.beam) == (0.3, 40)
    assert is_cached(avsr)


def test_a_broken_download_says_what_to_fetch_and_resumes(avsr, hub, silent):
    total = sum(map(len, hub.files.values()))
    hub.allowance = total - 5000
    broken = avsr("transcribe", silent, "--model", "auto-avsr")
    assert broken.status == 2 and "/weights/model.pth as " in broken.err.splitlines()[-1]
    hub.allowance = 10**9
    assert avsr("transcribe", silent, "--model", "auto-avsr").status == 0
    assert hub.sent <= total + 100


def test_files_that_were_put_in_place_by_hand_need_no_network(avsr, hub, silent, tmp_path):
    hub.allowance = 0
    advice = avsr("transcribe", silent, "--model", "auto-avsr").err.rpartition("or save ")[2]
    for url, path in (each.split(" as ") for each in advice.strip().split(" and ")):
        (tmp_path / path).write_bytes(hub.files[url.partition(str(hub.server_port))[2]])
    assert avsr("transcribe", silent, "--model", "auto-avsr").status == 0


def test_a_changed_file_is_never_opened(avsr, hub, silent):
    hub.files["/weights/model.pth"] += b" "
    result = avsr("transcribe", silent, "--model", "auto-avsr")
    assert result.status == 2 and "wrong checksum" in result.err and not is_cached(avsr)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("auto_avsr", "did you mean 'auto-avsr'"),
        ("whisper-base", "did you mean 'openai/whisper-base'"),
        ("ma2022-french", "import-checkpoint with --like ma2022-french"),
    ],
)
def test_a_name_that_cannot_be_loaded_says_what_to_do(name, advice):
    with pytest.raises(package.UserError, match=advice):
        package.load(name)


def test_a_corpus_called_grid_does_not_hide_the_small_included_model(tmp_path, monkeypatch):
    (tmp_path / "grid").mkdir()
    monkeypatch.chdir(tmp_path)
    assert sum(each.stat().st_size for each in find_model("grid").iterdir()) < 4e6
    assert len(package.load_model("grid").tokenizer) == 52


def test_the_included_model_reads_silent_lips(real_data):
    [segment] = package.load("grid").transcribe(real_data / "awkward/source.mpg", "v")
    assert (segment.text, segment.uncertain) == ("place red by j six please", False)


@pytest.mark.slow
@pytest.mark.parametrize("streams", ["v", "a", "av"])
def test_the_included_model_marks_other_speech_as_uncertain(real_data, streams):
    model, clips = package.load("grid"), sorted((real_data / "wild/clips").glob("*.mp4"))
    assert all(x.uncertain for clip in clips for x in model.transcribe(clip, streams))
