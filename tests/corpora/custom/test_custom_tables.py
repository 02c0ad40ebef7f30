import codecs
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.corpora.custom import collection
from avsr.corpora.custom.clip import Clip, Fault, Faults
from avsr.corpora.custom.cues import read_cues
from avsr.corpora.custom.folder import Form, read_folder
from avsr.corpora.custom.table import read_clips
from avsr.corpora.custom.text_formats import parse_time
from avsr.corpora.recordings import Recording
from avsr.data.directory import TimedWord
from avsr.errors import UserError

CLEAN = 'path,text,speaker,start,end\nclips/café 1.mp4,"yes, now",Ann,62.5,64\nb.mp4,no,Bo,,\n'
NFD = unicodedata.normalize("NFD", CLEAN)
SAVED = {
    "bom and crlf": codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "unicode text": CLEAN.replace(",", "\t").replace("\t now", ", now").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "exponent": CLEAN.replace("62.5", "6.25E+01").encode(),
    "decomposed": NFD.encode(),
    "title and gaps": f"My clips, 2024,,,\n,,,,\n{CLEAN}\n,,,,\n".encode(),
    "semicolons": (
        "sep=;\n End (s);SPEAKER;Transcript;Start_time;File Name;\n"
        "00:01:04;Ann;yes, now;00:01:02,5;Clips\\CAFÉ 1.MP4;\n;Bo;no;;.\\b.mp4;\n"
    ).encode(),
    "another machine": CLEAN.replace("clips/", "C:\\Users\\me\\clips\\").encode(),
}


def made(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def read(root):
    faults = Faults()
    form, clips = read_folder(root, faults)
    faults.announce()
    return form, clips


def table(root, content):
    return read(made(root, {"clips/café 1.mp4": "", "b.mp4": "", "list.csv": content}))[1]


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, way):
    assert table(tmp_path, SAVED[way]) == [
        Clip(tmp_path / "clips/café 1.mp4", "yes, now", "Ann", start=62.5, end=64),
        Clip(tmp_path / "b.mp4", "no", "Bo"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("62.5", "62,5"), ":2: has 6 cells"),
        (CLEAN.replace("62.5", "1:75"), ":2: '1:75' is not a time"),
        (CLEAN.replace("62.5", ""), ":2: has only one"),
        (CLEAN.replace("64", "60"), ":2: the end"),
        (CLEAN.replace('now"', "now"), ":2: a quote"),
        (CLEAN.replace("b.mp4", "c.mp4"), ":3: no such file"),
        (CLEAN.replace(",no,", ",#NAME?,"), ":3: the spreadsheet left"),
        (CLEAN.replace("start", "start (ms)"), ":1: 'start \\(ms\\)' is unknown"),
        (CLEAN.replace("end", "duration"), ":1: has a column for the start but none"),
        (CLEAN.replace("text", "wording"), ":1: no columns are headed"),
        (CLEAN.replace("speaker", "Text"), ":1: two columns"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, content, message):
    with pytest.raises(UserError, match="list.csv" + message):
        table(tmp_path, content)


@given(st.integers(0, 10**7), st.sampled_from(".,"))
def test_a_time_is_the_same_in_every_notation(milliseconds, point):
    seconds, rest = divmod(milliseconds, 1000)
    minutes, tail = seconds // 60, f"{seconds % 60:02}"
    for whole in (seconds, f"{minutes}:{tail}", f"{minutes // 60:02}:{minutes % 60:02}:{tail}"):
        assert parse_time(f"{whole}{point}{rest:03}", "") == pytest.approx(milliseconds / 1000)


def test_the_columns_of_a_built_corpus_are_read(tmp_path):
    text = (
        "path\ttext\tspeaker\tsource\tsource_start\tlabelled_by\ttimings\n"
        'a.mp4\t" =1 ""b"""\t\t -t\t3.00\twhisper\t0.10-0.40 0.40-0.90\n'
    )
    made(tmp_path, {"a.mp4": "", "clips.tsv": text})
    words = (TimedWord("=1", 0.1, 0.4), TimedWord('"b"', 0.4, 0.9))
    clip = Clip(tmp_path / "a.mp4", '=1 "b"', "", "-t", 3, "whisper", words)
    assert read_clips(tmp_path / "clips.tsv", Faults()) == [clip]


SRT = "1\n00:00:01,000 --> 00:00:02,500\n<i>One</i>\ntwo\n\n2\n00:00:03,000 --> 00:00:04,000\n42\n"
VTT = """WEBVTT
Kind: captions

NOTE not
speech

first
00:01.000 --> 00:02.500 align:start
<v Ann>One [laughs] （笑）【拍手】 two

00:02.500 --> 00:03.000
[Music]

last
00:03.000 --> 00:04.000
&#52;2
"""
ROLLING = """WEBVTT

00:01.000 --> 00:02.500
One<00:00:01.500><c> two</c>

00:02.500 --> 00:02.510
One two

00:03.000 --> 00:04.000
One two
42
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.srt", SRT), ("a.srt", SRT.replace("\n\n", "\n")), ("a.vtt", VTT), ("a.vtt", ROLLING)],
)
def test_cues_hold_what_is_spoken(tmp_path, name, text):
    cues = read_cues(made(tmp_path, {name: text}) / name)
    assert [each[:3] for each in cues] == [(1, 2.5, "One two"), (3, 4, "42")]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            ["Ann Lee: Go on", "Bo: Note: it is 5:30", "Ann Lee: No"],
            [("Go on", "Ann Lee"), ("Note: it is 5:30", "Bo"), ("No", "Ann Lee")],
        ),
        (
            [">> DR. LEE: Go on", "He said: no", "RULE ONE: STOP", "Yes"],
            [("Go on", ""), ("He said: no", ""), ("RULE ONE: STOP", ""), ("Yes", "")],
        ),
        (
            ["ANN: Go on", "Yes", "ANN: No", "NASA: a history"],
            [("Go on", ""), ("Yes", ""), ("No", ""), ("NASA: a history", "")],
        ),
        (
            ["Zoé : Oui", "bo's laptop: Non", "Zoé : Si"],
            [("Oui", "Zoé"), ("Non", "bo's laptop"), ("Si", "Zoé")],
        ),
    ],
)
def test_the_name_of_a_speaker_is_not_spoken(tmp_path, lines, expected):
    assert [(each.text, each.speaker) for each in cues_of(tmp_path, lines)] == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["Step 1: mix", "Step 2: stir", "Step 3: bake"],
        ["Say the word: apple", "Say the word: pear", "Say the word: plum"],
        ["He said: no", "She said: yes", "He said: why"],
        ["OK: here we go", "Yes", "OK: once more"],
        ["我喜欢 NBA: it is fun", "对", "我喜欢 NBA: it is"],
        ["<v Ann>Note: one", "<v Ann>Note: two", "<v Ann>Note: three"],
    ],
)
def test_spoken_words_before_a_colon_are_kept(tmp_path, lines):
    said = [line.removeprefix("<v Ann>") for line in lines]
    assert [each.text for each in cues_of(tmp_path, lines)] == said


def cues_of(folder, lines):
    text = "".join(f"00:00:0{at},0 --> 00:00:0{at},9\n{x}\n\n" for at, x in enumerate(lines))
    return read_cues(made(folder, {"a.srt": text}) / "a.srt")


@pytest.mark.parametrize("timing", ["00:00:03,000 -> 00:00:04,000", "3 --> x", "5 --> 4", "soon"])
def test_a_broken_cue_names_its_line(tmp_path, timing):
    made(tmp_path, {"a.srt": SRT.replace("00:00:03,000 --> 00:00:04,000", timing)})
    with pytest.raises(UserError, match=r"a\.srt:7: "):
        read_cues(tmp_path / "a.srt")


@pytest.mark.parametrize(
    ("files", "form", "expected"),
    [
        (
            {
                "all/Ann/é.MP4": "",
                "all/Ann/e\u0301.TXT": "hi",
                "all/Bo/b.mov": "",
                "all/Bo/b.en.srt": SRT,
            },
            Form.TRANSCRIPTS,
            [("hi", "Ann", ""), ("One two", "Bo", ""), ("42", "Bo", "")],
        ),
        (
            {"train/a.mp4": "", "train/a.txt": "x", "val/b.mp4": "", "val/b.txt": "y"},
            Form.TRANSCRIPTS,
            [("x", "", "train"), ("y", "", "dev")],
        ),
        (
            {"a test/1.mp4": "", "train/1.mp4": "", "README.txt": "hello"},
            Form.FOLDERS,
            [("a test", "", ""), ("train", "", "")],
        ),
        (
            {"Ann/no/1.mp4": "", "Bo/yes/1.mp4": ""},
            Form.FOLDERS,
            [("no", "Ann", ""), ("yes", "Bo", "")],
        ),
        (
            {"no/s1/1.mp4": "", "yes/s2/1.mp4": ""},
            Form.FOLDERS,
            [("no", "s1", ""), ("yes", "s2", "")],
        ),
        (
            {"a.mp4": "", "train.csv": "a.mp4,x", "b.mp4": "", "test.tsv": "path\ttext\nb.mp4\ty"},
            Form.TABLE,
            [("y", "", "test"), ("x", "", "train")],
        ),
        (
            {
                "v/a b.mp4": "",
                "text": "\ufeffu1 x y\r\n",
                "utt2spk": "u1 Ann\r\n",
                "segments": "\ufeffu1 r 1 2\r\n",
                "video.scp": "\ufeffr v\\a b.mp4\r\n",
            },
            Form.KALDI,
            [("x y", "Ann", "")],
        ),
    ],
)
def test_the_form_is_found(tmp_path, files, form, expected):
    found, clips = read(made(tmp_path, files))
    assert (found, [(x.text, x.speaker, x.split) for x in clips]) == (form, expected)


def test_speakers_folders_are_not_taken_for_phrases(tmp_path):
    with pytest.raises(UserError, match="have no transcripts"):
        read(made(tmp_path, {"s1/a.mp4": "", "s2/a.mp4": ""}))


def test_what_lacks_its_partner_is_named(tmp_path):
    faults = Faults()
    read_folder(made(tmp_path, {"a.mp4": "", "a.txt": "x", "b.mp4": "", "c.srt": SRT}), faults)
    assert "b.mp4" in faults[Fault.NO_TEXT][0]
    assert "c.srt" in faults[Fault.NO_VIDEO][0]


def test_a_kaldi_command_is_never_run(tmp_path):
    with pytest.raises(UserError, match="never run"):
        read(made(tmp_path, {"text": "a x", "wav.scp": "a cat a.wav |"}))


def test_the_headings_of_an_lrs_transcript_are_not_words(tmp_path):
    files = {"a.mp4": "", "a.txt": "Text:  GO ON\r\nConf:  4\r\n\r\nWORD START END\r\n"}
    assert [each.text.split() for each in read(made(tmp_path, files))[1]] == [["GO", "ON"]]


def test_a_slip_in_a_name_makes_no_new_speaker(tmp_path, monkeypatch):
    names = ["Bo", "BO.", "Ｂｏ", "bo :", "Bo 2"]
    rows = "".join(f"a.mp4,go,{name},{at},{at + 1}\n" for at, name in enumerate(names))
    made(tmp_path, {"a.mp4": "", "a.csv": "path,text,speaker,start,end\n" + rows})
    monkeypatch.setattr(
        collection, "probe_recordings", lambda x, _: dict.fromkeys(x, Recording("a", 9))
    )
    _, entries = collection.collect(tmp_path, "", Faults(), 1)
    speakers = {each.clip.speaker: each.utterance.speaker for each in entries}
    assert len({speakers[name] for name in names[:4]}) == 1 and speakers["Bo 2"] == "Bo_2"


def test_a_clip_listed_for_training_and_test_stays_in_the_test(tmp_path, monkeypatch):
    made(tmp_path, {"a.mp4": "", "a.csv": "path,text,split\na.mp4,go,train\na.mp4,go,test\n"})
    monkeypatch.setattr(
        collection, "probe_recordings", lambda x, _: dict.fromkeys(x, Recording("a", 2))
    )
    _, entries = collection.collect(tmp_path, "", faults := Faults(), 1)
    assert [each.clip.split for each in entries] == ["test"]
    assert list(faults) == [Fault.LEAK]
