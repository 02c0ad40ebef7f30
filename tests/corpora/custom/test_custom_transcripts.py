"""Subtitles and `.txt` transcripts give exactly the words that were spoken."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.corpora.custom.annotations import spoken_text
from avsr.corpora.custom.clip import Clip, Fault, Faults
from avsr.corpora.custom.cues import read_cues
from avsr.corpora.custom.folder import read_folder, transcribed
from avsr.corpora.custom.paths import files_beside
from avsr.errors import UserError
from avsr.text.normalise import normalise

SAID = ["bin blue now", "lay red soon", "lay red soon", "lay red soon", "set green", "42"]


def stamp(seconds):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", ",")


def subrip(cues):
    return "".join(
        f"{n}\n{stamp(start)} --> {stamp(end)}\n{text}\n\n"
        for n, (start, end, text) in enumerate(cues, 1)
    )


def in_turn(texts):
    return subrip((2 * n, 2 * n + 2, text) for n, text in enumerate(texts))


def clips_of(folder, text, name="a.srt", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return transcribed(Clip(folder / "a.mp4", ""), folder / name)


def labels(clips):
    """Each clip's words as training would see them, or None for a clip that is left out."""
    return [None if each.doubt else normalise(each.text, "") for each in clips]


def youtube(said):
    for n, (before, line) in enumerate(zip([" ", *said], said, strict=False)):
        yield 2 * n, 2 * n + 1.99, f"{before}\n{line}"
        yield 2 * n + 1.99, 2 * n + 2, f"{line}\n "


def roll_up(said, rows, joint="\n"):
    return in_turn(joint.join(said[max(0, n - rows) : n]) for n in range(1, len(said) + 1))


def highlighted(said):
    for n, line in enumerate(said):
        words = line.split()
        for at in range(len(words)):
            text = " ".join([*words[:at], f"<u>{words[at]}</u>", *words[at + 1 :]])
            yield 2 * n + 2 * at / len(words), 2 * n + 2 * (at + 1) / len(words), text


@pytest.mark.parametrize(
    "text",
    [
        in_turn(SAID),
        subrip(youtube(SAID)),
        roll_up(SAID, 2),
        roll_up(SAID, 3),
        roll_up(SAID, 2, " "),
        subrip(highlighted(SAID)),
        subrip((2 * n, min(12, 2 * n + 4), line) for n, line in enumerate(SAID)),
    ],
    ids=["plain", "youtube", "two rows", "three rows", "joined", "highlighted", "overlapping"],
)
def test_a_line_counts_each_time_it_is_said_and_not_each_time_it_is_shown(tmp_path, text):
    clips = clips_of(tmp_path, text)
    assert labels(clips) == SAID
    assert [(x.start, round(x.end)) for x in clips] == [(2 * n, 2 * n + 2) for n in range(6)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["go", "go on", "on", "7", "no no"]), min_size=2, max_size=8))
def test_youtube_captions_of_any_lines_are_unrolled(tmp_path_factory, said):
    assert labels(clips_of(tmp_path_factory.getbasetemp(), subrip(youtube(said)))) == said


def test_one_repeated_line_does_not_make_ordinary_subtitles_roll_up(tmp_path):
    texts = ["I said\nstop", "stop\nright now", "then we\nwent home", "and that\nwas all"]
    assert labels(clips_of(tmp_path, in_turn(texts))) == [normalise(x) for x in texts]


@pytest.mark.parametrize(
    ("timings", "expected"),
    [
        (["0:0:12.80 --> 0:0:14.900"], [(12.08, 14.9)]),
        (["0:0:0.0 --> 0:0:2.5", "0:10:12.80 --> 0:10:13.70"], [(0, 2.005), (612.08, 613.07)]),
        (["0:10:12.80 --> 0:10:14.900"], [(612.08, 614.9)]),
        (["0:00:12.80 --> 0:00:14.90"], [(12.8, 14.9)]),
        (["00:00:1.8 --> 00:00:5.42"], [(1.8, 5.42)]),
        (["00:12.80 --> 01:14.9 line:0"], [(12.8, 74.9)]),
        (["00:00:10 --> 00:00:14,"], [(10, 14)]),
    ],
)
def test_the_last_field_is_milliseconds_only_where_nothing_is_padded(tmp_path, timings, expected):
    text = "WEBVTT\n\n" + "".join(f"id/{n}-0\n{x}\ngo\n\n" for n, x in enumerate(timings))
    clips = clips_of(tmp_path, text, "a.vtt")
    assert [(x.start, x.end) for x in clips] == expected
    assert {x.text for x in clips} == {"go"}


ASS = r"""[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,to do
Dialogue: 0,0:00:03.00,0:00:04.00,Default,Bo,0,0,0,,42
Dialogue: 0,0:00:01.00,0:00:02.50,Default,Zoé,0,0,0,,{\i1}Café,{a note}\Nl’été
Dialogue: 1,0:00:01.00,0:00:02.50,Default,Zoé,0,0,0,,{\bord3}Café,\hl’été
Dialogue: 0,0:00:01.00,0:00:05.00,Signs,,0,0,0,,Exit
Dialogue: 0,0:00:02.00,0:00:05.00,Default,,0,0,0,,{\p1}m 0 0 l 9 9
"""
FORMATS = {
    "a.ass": ASS,
    "a.ssa": ASS.replace("Dialogue: ", "Dialogue: Marked="),
    "a.srt": subrip([(1, 2.5, '<font color="red">Café,</font>\nl’été'), (3, 4, "42")]),
    "a.sbv": "0:00:01.000,0:00:02.500\nCafé, l’été\n\n0:00:03.000,0:00:04.000\n42\n",
    "a.vtt": "WEBVTT - Title\n\nSTYLE\n::cue { color: red }\n\nintro\n00:01.000 --> 00:02.500\n"
    "<c.red>Café,</c><00:00:01.500> <00:00:01.900>l’été\n\nNOTE\nchecked\n\n"
    "2\n00:03.000 --> 00:04.000\n42",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_and_encoding_gives_the_same_cues(tmp_path, name, encoding):
    clips = clips_of(tmp_path, FORMATS[name].replace("\n", "\r\n"), name, encoding)
    assert [(x.start, x.end, x.text, x.doubt) for x in clips] == [
        (1, 2.5, "Café, l’été", ""),
        (3, 4, "42", ""),
    ]


def test_substation_names_its_speakers_and_its_broken_lines(tmp_path):
    assert [each.speaker for each in clips_of(tmp_path, ASS, "a.ass")] == ["Zoé", "Bo"]
    with pytest.raises(UserError, match=r"a\.ass:7: not a complete"):
        clips_of(tmp_path, ASS.replace("0:00:03.00", "soon"), "a.ass")


def test_a_number_on_the_last_line_of_a_cue_is_spoken(tmp_path):
    text = in_turn(["it is\n42", "and then\n7"]).rstrip()
    assert labels(clips_of(tmp_path, text)) == ["it is 42", "and then 7"]


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("He left (I think) today", "he left i think today"),
        ("The talk (on Monday) was long", "the talk on monday was long"),
        ("if x<y then y>z", "if x y then y z"),
        ("if a<b and c>d or u<v then v>w", "if a b and c d or u v then v w"),
        ("1 < 2 and 3 > 2", "1 2 and 3 2"),
        ("rock&notes &amp; R&D", "rock notes r d"),
        ("it is *very* good *laughs*", "it is very good"),
        ("(laughs) go (clears throat) on (DOOR OPENS)", "go on"),
        ("[door opens] go [Music] on <noise> {cough} [00:01:05]", "go on"),
        ("♪ la la ♪ go on", "go on"),
        ("He left (twice) today", None),
        ("He left [I think] today", None),
        ("bin [blue] now", None),
        ("go [inaudible 00:01:05]", None),
        ("go (unintelligible) on", None),
        ("go <unk> on", None),
        ("go ((on))", None),
        ("go on [Smith?]", None),
        ("go on [door", None),
        ("♪ la la\ngo on", None),
        ("his gift (a ring) was lost", None),
        ("HE LEFT (LAST WEEK) FOR ROME", None),
    ],
)
def test_spoken_words_stay_and_doubtful_text_is_marked(tmp_path, written, spoken):
    assert labels(clips_of(tmp_path, in_turn([written]))) == [spoken]
    assert labels(clips_of(tmp_path, written, "a.txt")) == [spoken]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("ab 1,.'&;:=-\n", max_size=30))
def test_text_without_brackets_is_unchanged(text):
    if "&" not in text or ";" not in text:
        assert spoken_text(text) == (" ".join(text.split()), "")


@pytest.mark.parametrize(
    "text",
    ["- Ready?\n- Yes.", "<v Ann>Ready?</v> <v Bo>Yes.</v>", "Ready? >> Yes.", "ANN: Go\nBO: No"],
)
def test_a_cue_with_two_speakers_is_left_out(tmp_path, text):
    clips = clips_of(tmp_path, in_turn([text, "- [laughs]\n- Go on", ">> Go on"]))
    assert labels(clips) == [None, "go on", "go on"]


def test_names_in_only_some_cues_are_not_words(tmp_path):
    texts = ["Ann: Go on", "and on", "Bo: Why", "Ann: because", "Speaker 2: yes", "Paris: a city"]
    expected = ["go on", "and on", "why", "because", "yes", None]
    assert labels(clips_of(tmp_path, in_turn(texts))) == expected


def test_two_texts_for_one_moment_are_in_doubt(tmp_path):
    text = subrip([(1, 2, "good day"), (1, 2, "guten Tag"), (3, 4, "go")])
    assert labels(clips_of(tmp_path, text)) == [None, None, "go"]


@pytest.mark.parametrize(
    "text",
    [
        "[00:00:00] Ann: Bin blue at f two now [laughs]",
        "Ann: bin blue at f two now",
        "**Ann:** bin blue at f two now",
        "[laughs] Ann (laughing): bin blue at f two now",
        "[00:00] Ann: bin blue at [00:01] Ann: f two now",
        "Speaker 1 0:00 bin blue at f two now",
        "0:0:0.40 --> 0:0:2.900 bin blue at f two now",
        "SPEAKER_00: bin blue at\nSPEAKER_00: f two now",
        "Ann Lee:\nbin blue at f two now",
        "0:00\nbin blue at\n0:01\nf two now\n",
        "0:00 bin blue at\n0:01 f two now",
        "12:03\nbin blue at\n12:04\nf two now",
        "0:000 secondsbin blue at\n0:01\n1 second\nf two now",
        "(00:00) bin blue at (00:01) f two now",
        "Speaker 1  0:00\nbin blue at f two now\n\nTranscribed by https://otter.ai\n",
        "Unknown Speaker  0:00  \nbin blue at f two now",
        "ann lee  0:00\nbin blue at f two now",
        "Ann Lee (00:00):\nbin blue at f two now",
        "Ann Lee: (00:00)\nbin blue at f two now",
        "Ann [00:00:00]: bin blue at f two now",
        "[Ann Lee] 14:02:03\nbin blue at\n\n[Ann Lee] 14:02:05\nf two now",
        "14:02:03\tAnn Lee:\tbin blue at f two now",
        "00:00:01 - Ann: bin blue at f two now",
        "Weekly call\n3 May 2024\n\nBo started transcription\n\nDoe, Sam (Guest)   0:03\n"
        "bin blue at f two now\n\nBo stopped transcription",
        "[10:02 AM] Ann Lee\nbin blue at f two now",
        "Ann Lee\n0:01\nbin blue at\nAnn Lee\n0:02\nf two now",
        "00:00:00 Speaker 1\nbin blue at f two now",
        "0:0:0.40 --> 0:0:2.900\nSam Doe\nbin blue at f two now",
        "00;00;00;00 - 00;00;02;10\nSpeaker 1\nbin blue at f two now",
        "I: bin blue at f two now #00:00:02-5#",
        "Detected language: English\n[00:00.000 --> 00:01.200]  bin blue at\n"
        "[00:01.200 --> 00:02.500]  f two now",
        "[00:00:00.000 --> 00:00:02.000]   bin blue at f two now\n"
        "[00:00:02.000 --> 00:00:03.000]   [BLANK_AUDIO]",
        "[0.00s -> 1.20s] bin blue at\n[1.20s -> 2.50s] f two now",
        "00:00.000 --> 00:02.500 bin blue at f two now",
        "0.000000\t1.200000\tbin blue at\n1.200000\t2.500000\tf two now",
    ],
)
def test_stamps_names_and_descriptions_in_a_text_file_are_not_words(tmp_path, text):
    assert labels(clips_of(tmp_path, text, "a.txt")) == ["bin blue at f two now"]


@pytest.mark.parametrize(
    "text",
    [
        "10:30 is too late",
        "meet me at 10:30\nand not later",
        "10:30",
        "Note: bring the blue one",
        "He said: go",
        "2.5 metres is enough",
        "from left --> right",
        "9:00 - 17:00 are our hours",
    ],
)
def test_spoken_times_and_colons_in_a_text_file_stay(tmp_path, text):
    assert labels(clips_of(tmp_path, text, "a.txt")) == [normalise(text, "")]


@pytest.mark.parametrize(
    "text",
    ["Around 00:30 we left", "0 46797 go on", "1.25 2.50 go on", "ann: go on", "Ann: Go. Bo: No"],
)
def test_what_may_be_a_stamp_or_a_name_is_in_doubt(tmp_path, text):
    assert labels(clips_of(tmp_path, text, "a.txt")) == [None]


def test_a_spoken_time_stays_among_time_stamps(tmp_path):
    text = "0:00\n10:30 is late\n0:05\n10 minutes later"
    assert labels(clips_of(tmp_path, text, "a.txt")) == ["10 30 is late 10 minutes later"]


def test_a_long_or_shared_text_file_is_cut_only_at_precise_times(tmp_path):
    console = "[00:00.000 --> 00:04.500] go on\n[01:10.000 --> 01:12.000] stop"
    clips = clips_of(tmp_path, console, "a.txt")
    assert [(x.start, x.end, x.text) for x in clips] == [(0, 4.5, "go on"), (70, 72, "stop")]
    clips = clips_of(tmp_path, "[00:00.50] Ann: go on\n[00:02.25] Bo: stop", "a.txt")
    assert [(x.start, x.end, x.speaker) for x in clips] == [(0.5, 2.25, "Ann"), (2.25, None, "Bo")]
    for coarse in ("0:00\ngo on\n1:10\nstop", "Ann  0:00\ngo\nBo  0:02\nstop", "Ann: go\nBo: stop"):
        assert labels(clips_of(tmp_path, coarse, "a.txt")) == [None]


@pytest.mark.parametrize("name", ["a.srt", "a.txt"])
@pytest.mark.parametrize(
    "piece", ["<", "<a ", "(", "[", "* ", " ", "\n", "1", "1:", "Ab ", "-", "♪", ". A", "{\\"]
)
def test_time_grows_linearly_with_odd_text(tmp_path, name, piece):
    text = f"go {piece * 20_000} on\n{piece * 20_000}x"
    started = time.process_time()
    clips = clips_of(tmp_path, in_turn([text]) if name == "a.srt" else text, name)
    assert clips[0].text.startswith("go")
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("names", "language", "expected"),
    [
        (["a.de.vtt", "a.en.vtt"], "en", "a.en.vtt"),
        (["a.de.vtt", "a.en.vtt"], "deu", "a.de.vtt"),
        (["a.de-DE.srt", "a.en-US.vtt"], "en", "a.en-US.vtt"),
        (["a.ger.srt", "a.eng.srt", "a.eng.forced.srt"], "en", "a.eng.srt"),
        (["a.German.srt", "a.English.SDH.srt"], "en", "a.English.SDH.srt"),
        (["a_de.srt", "a_en.srt"], "en", "a_en.srt"),
        (["a.mp4.de.srt", "a.mp4.en.ass"], "en", "a.mp4.en.ass"),
        (["a.en-orig.vtt", "a.en.vtt"], "", "a.en.vtt"),
        (["a.srt", "a.de.srt"], "en", "a.srt"),
        (["a.srt", "a.en.srt"], "en", "a.en.srt"),
        (["a.de.srt"], "", "a.de.srt"),
        (["a.en.srt", "a.en.mp4"], "en", None),
    ],
)
def test_the_transcript_in_the_spoken_language_is_chosen(tmp_path, names, language, expected):
    found = files_beside([tmp_path / name for name in ["a.mp4", *names]], language)
    assert found[tmp_path / "a.mp4"] == (expected and tmp_path / expected)


def test_a_translation_is_neither_a_label_nor_a_stray_file(tmp_path):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "a.de.srt").write_text(in_turn(["guten Tag"]))
    (tmp_path / "a.en.srt").write_text(in_turn(["good day"]))
    faults = Faults()
    assert labels(read_folder(tmp_path, faults, "en")[1]) == ["good day"]
    assert Fault.NO_VIDEO not in faults
    with pytest.raises(UserError, match=r"several languages \(a.de.srt, a.en.srt\).*--language"):
        read_folder(tmp_path, faults)
    with pytest.raises(UserError, match="no transcript in the language 'fr'"):
        read_folder(tmp_path, faults, "fr")


def test_cues_for_building_a_corpus_keep_both_speakers_words(tmp_path):
    (tmp_path / "a.srt").write_text(in_turn(["- Ready?\n- Yes.", "[inaudible]"]))
    shared, unheard = read_cues(tmp_path / "a.srt")
    assert (normalise(shared.text), shared.doubt, shared.several_speakers) == (
        "ready yes",
        "",
        True,
    )
    assert "words are missing" in unheard.doubt


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ({"a": "Paris: a city", "b": "go", "c": "on"}, [None, "go", "on"]),
        ({"a": "Paris: a city", "b": "Paris: A city.", "c": "go", "d": "on"}, [None, None]),
        ({"a": "Ann: go", "b": "Bo: on", "c": "stop"}, ["go", "on", "stop"]),
        ({"a": "Ann: go", "b": "Ann: on", "c": "stop", "d": "now"}, ["go", "on"]),
        ({"ann_1": "Ann: go", "b": "on", "c": "stop"}, ["go"]),
        ({"a": "[00:00:00] Ann: go", "b": "on", "c": "stop"}, ["go"]),
    ],
)
def test_an_opening_label_is_a_name_only_if_the_corpus_supports_that(tmp_path, texts, expected):
    for stem, text in texts.items():
        (tmp_path / f"{stem}.mp4").touch()
        (tmp_path / f"{stem}.txt").write_text(text)
    assert labels(read_folder(tmp_path, Faults())[1])[: len(expected)] == expected
