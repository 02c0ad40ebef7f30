"""The stored videos, their queue and their edits, through Flask's test client."""

import json
import stat
import threading
import time
from dataclasses import replace

import pytest

from avsr.transcribe.transcriber import Transcriber
from avsr.transcribe.transcript import UNINTELLIGIBLE, Unread
from avsr.web.app import make_app
from tests.media.builders import flat, tone, write_media
from tests.transcribe.stretches import segment, stretch
from tests.web.stored import store

SPEECH = [
    segment("Hello there."),
    Unread("2", 2, 3, UNINTELLIGIBLE),
    segment("Bye.", 4, speaker="2"),
]


@pytest.fixture
def video(tmp_path):
    return write_media(tmp_path / "a.mkv", [flat(0)] * 5, sounds=[(0, tone(1))]).read_bytes()


@pytest.fixture
def gate(monkeypatch):
    """Every model reads one sentence, once the gate is open."""
    gate = threading.Event()

    def stretches(*_):
        gate.wait(30)
        yield stretch(segment("Hello.", 0.1), seconds=1)

    monkeypatch.setattr(Transcriber, "_stretches", stretches)
    yield gate
    gate.set()


def upload(client, content, name="talk.mp4", model="grid"):
    query = {"name": name, "choice": json.dumps({"model": model})}
    return client.put("/api/videos", data=content, query_string=query)


def settled(client):
    """The videos, oldest first, once none is waiting."""
    for _ in range(3000):
        videos = client.get("/api/videos").json["videos"][::-1]
        if all(each["state"] != "waiting" for each in videos):
            return videos
        time.sleep(0.02)
    pytest.fail("the queue did not finish")


def test_videos_queue_can_be_cancelled_and_outlive_the_server(context, client, video, gate):
    first, *_ = (upload(client, video, f"{name}.mp4").json["key"] for name in "abc")
    client.post(f"/api/videos/{first}/cancel")
    gate.set()
    assert [each["state"] for each in settled(client)] == ["cancelled", "done", "done"]
    restarted = make_app(context).test_client()
    restarted.post(f"/api/videos/{first}/start", json={"model": "grid"})
    assert [each["state"] for each in settled(restarted)] == ["done"] * 3
    assert restarted.get(f"/api/videos/{first}/subtitles.txt").text == "Hello.\n"
    assert stat.S_IMODE((context.storage / "videos").stat().st_mode) == 0o700


def test_deleting_leaves_nothing_even_of_a_video_that_is_being_read(context, client, video, gate):
    upload(client, video)
    client.delete("/api/videos")
    gate.set()
    kept = upload(client, video).json["key"]
    assert [each["key"] for each in settled(client)] == [kept]
    assert [each.name for each in (context.storage / "videos").iterdir()] == [kept]


def test_a_full_store_refuses_a_video_and_keeps_the_others(context, video, gate):
    client = make_app(replace(context, max_storage=int(1.5 * len(video)))).test_client()
    upload(client, video)
    assert "delete some" in upload(client, video).json["error"]
    assert len(client.get("/api/videos").json["videos"]) == 1


def test_failures_name_the_users_file_and_a_silent_video_waits_for_a_lip_model(client, tmp_path):
    upload(client, b"no video", "<b>.mp4")
    silent = write_media(tmp_path / "silent.mkv", [flat(0)] * 5).read_bytes()
    upload(client, silent, model="openai/whisper-tiny")
    broken, mute = settled(client)
    assert broken["error"].startswith("<b>.mp4: ") and (mute["state"], mute["error"]) == (
        "silent",
        "",
    )


def test_a_request_cannot_name_a_model_that_is_not_offered(client, video, tmp_path):
    assert "not one of this page's" in upload(client, video, model=str(tmp_path)).json["error"]


def test_edits_are_kept_once_survive_a_restart_and_are_in_every_download(context):
    address = store(context, SPEECH)
    client = make_app(context).test_client()
    typed = client.get(f"{address}/document").json["cues"][1] | {"text": "Hi."}
    changes = [{"at": 1, "remove": 1, "insert": [typed]}, {"names": {"2": "Ann"}}]
    edit = {"number": 0, "mark": "a", "changes": changes}
    statuses = [client.post(f"{address}/edits", json=edit | {"mark": x}).status_code for x in "aab"]
    assert statuses == [204, 204, 409]
    restarted = make_app(context).test_client()
    assert restarted.get(f"{address}/document").json["edits"] == 1
    lines = restarted.get(f"{address}/subtitles.txt").text.splitlines()
    assert lines == ["Speaker 1: Hello there.", "Ann: Hi.", "Ann: Bye."]
    for kind in ("srt", "vtt", "ass", "json", "rttm"):
        assert "Ann" in restarted.get(f"{address}/subtitles.{kind}").text


def test_a_long_segment_becomes_a_row_for_each_subtitle(context):
    text = " ".join(["We left the house early in the morning, well before dawn."] * 3)
    address = store(context, [segment(text)])
    cues = make_app(context).test_client().get(f"{address}/document").json["cues"]
    assert len(cues) == 3 and " ".join(each["text"] for each in cues) == text
