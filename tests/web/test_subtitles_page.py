"""The list of videos and the editor, in a real browser."""

import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.transcribe.stretches import segment
from tests.web.stored import KEY, store

pytestmark = pytest.mark.slow
NAME = "<b>a & b"
SPEECH = [
    segment("Hello to you all.", 0.1),
    replace(segment("Good morning.", 3, speaker="2"), speaker_uncertain=True),
    segment("Goodbye.", 6, speaker="3", uncertain=True),
]
# A camera that takes 600 ms to open, and records every stream that it has given.
SLOW_CAMERA = """
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
window.streams = [];
navigator.mediaDevices.getUserMedia = async (wanted) => {
  await new Promise((resolve) => setTimeout(resolve, 600));
  streams.push(await open(wanted));
  return streams.at(-1);
};
"""


def downloaded(page, kind):
    with page.expect_download() as download:
        page.click(f"button[value={kind}]")
    return download.value.suggested_filename, download.value.path().read_text()


@contextmanager
def server_process(context, *options):
    command = [Path(sys.executable).with_name("avsr"), "serve", "--model", "grid"]
    command += ["--storage", context.storage, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def test_two_videos_are_read_and_one_is_played_downloaded_and_deleted(page, serve, real_data):
    page.goto(serve())
    content = (real_data / "awkward/two_faces.mp4").read_bytes()
    files = [{"name": f"{x}.mp4", "mimeType": "", "buffer": content} for x in ("talk", NAME)]
    page.set_input_files("#files", files)
    expect(page.locator("a.name[href]")).to_have_text([f"{NAME}.mp4", "talk.mp4"])
    page.reload()
    page.click("text=talk.mp4")
    expect(page.locator("#cues li")).to_contain_text(re.compile(r"Speaker 2\s+place red.* please"))
    page.click(".time")
    page.wait_for_function("() => player.textTracks[0].activeCues[0]?.text.includes('Speaker 2: ')")
    drawn = "() => boxes.getContext('2d').getImageData(0, 0, 1400, 500).data.some(Boolean)"
    page.evaluate("() => { player.pause(); player.currentTime = 1; }")
    page.wait_for_function(drawn)
    page.uncheck("#show-faces")
    assert not page.evaluate(drawn)
    name, text = downloaded(page, "srt")
    assert name == "talk.srt" and "Speaker 2: place red" in text
    page.go_back()
    page.click("[aria-label='Delete: talk.mp4']")
    page.click("#confirmation-yes")
    expect(page.locator(".name")).to_have_text([f"{NAME}.mp4"])


def test_a_silent_video_is_offered_a_lip_model(page, serve, real_data, tmp_path):
    from avsr.media.video import read_pictures
    from tests.media.builders import write_media

    frames = [each.rgb() for each in read_pictures(real_data / "awkward/source.mpg", [])]
    page.goto(serve())
    page.select_option("#model", "openai/whisper-tiny")
    page.set_input_files("#files", write_media(tmp_path / "silent.mkv", frames))
    page.select_option(".silent select", "grid")
    page.click("text=Read the lips >> visible=true >> nth=-1")
    page.click("a.name[href]")
    expect(page.locator("#cues")).to_contain_text("place red")


def test_recording_by_keyboard_keeps_the_focus_can_be_saved_and_frees_the_camera(page, serve):
    page.add_init_script(SLOW_CAMERA)
    page.goto(serve())
    page.dblclick("#record")
    expect(page.locator("#record")).to_have_text("Stop recording")
    expect(page.locator("#record")).to_be_focused()
    page.wait_for_function("() => camera.currentTime > 1.5")
    page.keyboard.press("Enter")
    with page.expect_download() as download:
        page.click("#save-recording")
    assert download.value.path().stat().st_size > 1000
    states = page.evaluate("() => streams.flatMap((x) => x.getTracks().map((y) => y.readyState))")
    assert states == ["ended", "ended"]
    expect(page.locator(".name")).to_contain_text("Recording")
    expect(page.locator(".cancel")).to_be_hidden()


def test_words_cues_and_speakers_are_edited_with_undo(page, serve, context):
    store(context, SPEECH, warnings=["Whisper did not finish"])
    page.goto(f"{serve()}videos/{KEY}")
    texts = page.locator("#cues .text")
    expect(page.locator("#warnings")).to_have_text("Whisper did not finish")
    page.wait_for_function("() => player.videoWidth")
    assert page.evaluate("() => player.getBoundingClientRect().bottom < innerHeight")
    expect(page.locator("#doubts")).to_have_text("2 to check")
    page.keyboard.press("F8")
    expect(texts.nth(1)).to_be_focused()
    page.select_option("#speaker", "1")
    page.keyboard.press("F8")
    page.keyboard.type("<i>Bye now.")
    for _ in "now.":
        page.keyboard.press("ArrowLeft")
    page.keyboard.press("Enter")
    expect(texts).to_have_text(["Hello to you all.", "Good morning.", "<i>Bye", "now."])
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    expect(texts.nth(2)).to_have_text("Goodbye.")
    page.keyboard.press("Control+y")
    texts.first.click()
    page.click("#join")
    page.fill("#end", "4.5")
    page.fill("[aria-label='Name of Speaker 1']", "Ann")
    page.focus("[aria-label='Merge Speaker 3 into another speaker']")
    page.select_option("[aria-label='Merge Speaker 3 into another speaker']", "1")
    expect(page.locator("#saved")).to_have_text("Saved")
    page.reload()
    expect(page.locator("#cues .speaker")).to_have_text(["Ann", "Ann"])
    text = downloaded(page, "vtt")[1]
    assert "00:00:00.100 --> 00:00:04.500\nAnn: Hello to you all. Good morning.\n" in text
    assert "\n&lt;i&gt;Bye now.\n" in text


def test_killing_the_server_loses_no_edit_and_a_download_says_what_is_wrong(page, context):
    store(context, SPEECH)
    texts = page.locator("#cues .text")
    with server_process(context, "--port", "0") as address:
        page.goto(f"{address}videos/{KEY}")
        texts.first.fill("Saved before.")
    texts.nth(1).fill("Typed meanwhile.")
    page.click("button[value=srt]")
    expect(page.locator("#toast-alert")).to_contain_text("The server does not answer")
    page.goto("about:blank")
    with server_process(context, "--port", address.rpartition(":")[2].strip("/")):
        page.goto(f"{address}videos/{KEY}")
        lines = downloaded(page, "txt")[1].splitlines()
    assert lines[:2] == ["Speaker 1: Saved before.", "Speaker 2 (?): Typed meanwhile."]


def test_with_https_and_a_token_only_the_printed_address_opens(open_page, browser, context):
    page = open_page(browser, ignore_https_errors=True)
    with server_process(context, "--port", "0", "--https", "--token") as address:
        assert page.goto(address.partition("?")[0]).status == 401
        assert page.goto(address).status == 200 and page.url.startswith("https://")
        expect(page.locator("#no-videos")).to_be_visible()
