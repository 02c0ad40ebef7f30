"""avsr serve, as a process, through a real browser."""

import re
import shutil
import subprocess
import sys
import tempfile
from http.client import HTTPConnection
from pathlib import Path

import av
import pytest
from playwright.sync_api import expect, sync_playwright

from avsr.media.audio import read_audio

pytestmark = pytest.mark.slow
PATIENCE = 300_000  # ms
NAME = "<b>a --> b & c"


@pytest.fixture(scope="module")
def server():
    command = [Path(sys.executable).with_name("avsr"), "serve", "--port", "0", "--max-upload", "2"]
    command += ["--model", "openai/whisper-tiny", "--language", "en"]
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", scratch)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            patch.undo()
            try:
                yield process.stdout.readline().strip()
            finally:
                process.terminate()
        assert not list(Path(scratch).glob("avsr-*")), "the videos outlive the server"


@pytest.fixture
def page(server):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs a browser: install chromium")
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        asked, errors = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.set_default_timeout(PATIENCE)
        page.goto(server)
        yield page
        assert not errors and all(url.startswith((server, "data:")) for url in asked)


def give(page, content):
    page.set_input_files("#file", {"name": f"{NAME}.mp4", "mimeType": "", "buffer": content})


def test_a_video_is_played_with_captions_and_its_subtitles_are_downloaded(
    page, real_data, tmp_path
):
    video = real_data / "awkward/two_faces.mp4"
    give(page, video.read_bytes())
    expect(page.locator("#result")).to_be_visible(timeout=PATIENCE)
    expect(page.locator("#status")).to_contain_text(NAME)
    assert page.locator("#status b").count() == 0
    expect(page.locator("#segments li")).to_contain_text(
        re.compile("Speaker 2.*sound.*please", re.I)
    )
    assert page.locator("#segments img").evaluate("x => x.naturalWidth") == 8 * 48
    page.click("#segments button")
    page.wait_for_function("() => document.querySelector('track').track.activeCues?.length")
    assert "Speaker 2: " in page.locator("track").evaluate("x => x.track.cues[0].text")

    with page.expect_download() as download:
        page.click("text=SRT")
    assert re.match(r"1\n00:00:00,\d+ --> .*\nSpeaker 2: ", download.value.path().read_text())
    preview = tmp_path / "preview.mp4"
    preview.write_bytes(page.request.get(page.locator("#player").evaluate("x => x.src")).body())
    with av.open(preview) as file:
        assert file.streams.video[0].frames == pytest.approx(75, abs=1)
    assert len(read_audio(preview)) == pytest.approx(len(read_audio(video)), abs=2000)

    for content, cause in ((b"no video", ": "), (bytes(3 * 2**20), ": is over the limit of 2 MB")):
        give(page, content)
        expect(page.locator("#status.error")).to_contain_text(f"{NAME}.mp4{cause}")
        expect(page.locator("#result")).to_be_hidden()


def test_a_recording_from_the_camera_is_read(page):
    page.click("#record")
    page.wait_for_selector("text=stop recording")
    begun = page.locator("#camera").evaluate("x => x.currentTime")
    page.wait_for_function("t => document.querySelector('#camera').currentTime > t + 2", arg=begun)
    page.click("text=stop recording")
    expect(page.locator("#status")).to_contain_text("no speech", timeout=PATIENCE)
    page.wait_for_function("() => document.querySelector('#player').duration > 0.5")


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("PUT", "/videos", {"Content-Length": str(2**40)}, 413),  # before a byte of it is sent
        ("GET", "/", {"Host": "elsewhere.example"}, 400),
        ("POST", "/videos", {}, 405),
        ("GET", "/results/unknown/preview.mp4", {}, 404),
    ],
)
def test_the_server_keeps_to_its_own_page(server, method, path, headers, status):
    assert server.startswith("http://127.0.0.1:")
    connection = HTTPConnection(server.split("/")[2])
    connection.request(method, path, headers=headers)
    assert connection.getresponse().status == status
    connection.close()
