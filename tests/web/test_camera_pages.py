"""Phrases, Talk and Live, in a real browser."""

import wave

import pytest
from playwright.sync_api import expect

import avsr
from avsr.media.audio import read_audio
from tests.web.mouthing import CAMERA, Speaker

pytestmark = pytest.mark.slow
PHRASES = ["bin blue", "place green", "set white"]


def enrol(page, speaker, phrases, takes):
    page.fill("#text", "\n".join(phrases))
    page.click("text=Add phrases")
    expect(page.locator("#phrases > li")).to_have_count(len(phrases))
    page.click("#toggle")
    expect(page.locator("#studio")).to_be_visible()
    recorded = page.locator(".takes li")
    while (count := recorded.count()) < takes * len(phrases):
        speaker.mouth(page, page.inner_text("#prompt"))
        expect(recorded).to_have_count(count + 1)


def test_a_new_user_teaches_phrases_and_hears_them(page, serve, context, real_data):
    page.add_init_script(CAMERA)
    page.goto(serve())
    page.click("nav >> text=Phrases")
    enrol(page, speaker := Speaker(real_data), PHRASES, takes=3)
    expect(page.locator("#framing")).to_have_text("Your face is lit and in frame")
    page.click("text=Stop recording")
    page.click("text=Start talking")
    page.click("#toggle")
    expect(page.locator("#toggle")).to_have_text("Pause")

    for count, phrase in enumerate(PHRASES, 1):
        speaker.mouth(page, phrase)
        page.wait_for_function("n => spoken.length === n || choices.children.length", arg=count)
        if page.locator("#choices button").count():
            page.click(f"#choices >> text={phrase}")
    assert [each[:2] for each in page.evaluate("spoken")] == [[x, "local"] for x in PHRASES]
    expect(page.locator("#said")).to_have_text(PHRASES[-1])

    # A single switch corrects the last phrase, and the choice becomes a take.
    page.select_option("#scanning", "2")
    for label in ("That was wrong", PHRASES[0]):
        page.wait_for_function("x => document.activeElement.textContent === x", arg=label)
        page.keyboard.press("Space")
    expect(page.locator("#said")).to_have_text(PHRASES[0])
    page.click("nav >> text=Phrases")
    expect(page.locator("#phrases > li").first.locator(".takes li").nth(3)).to_be_attached()
    page.click(f"[aria-label='Remove {PHRASES[0]}']")
    page.click("#confirmation-yes")
    expect(page.locator("#phrases > li")).to_have_count(2)
    expect(page.locator("#talk")).to_be_visible()
    vocabulary = avsr.load(context.storage / "phrases/vocabulary").prepare()
    assert vocabulary.config.phrases == PHRASES[1:]


def test_the_microphone_is_captioned_live(launch_browser, open_page, serve, real_data, tmp_path):
    with wave.open(str(tmp_path / "speech.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((20000 * read_audio(real_data / "awkward/source.mpg")).astype("<i2"))
    page = open_page(launch_browser(f"--use-file-for-fake-audio-capture={tmp_path}/speech.wav"))
    page.goto(f"{serve()}live")
    page.select_option("#model", "openai/whisper-tiny")
    page.select_option("#language", "en")
    page.click("#toggle")
    expect(page.locator("#captions")).to_contain_text("please", ignore_case=True)
    page.click("#toggle")
    expect(page.locator("#toggle")).to_have_text("Start")
    expect(page.locator("#toast-alert")).to_be_empty()
