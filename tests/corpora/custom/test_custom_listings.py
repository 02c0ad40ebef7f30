"""Tables, workbooks, Kaldi directories and folders give the right speakers, times and sets."""

import datetime
import logging
import wave

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.corpora.custom.clip import Fault, Faults
from avsr.corpora.custom.collection import collect
from avsr.corpora.custom.folder import read_folder
from avsr.corpora.custom.folder_names import find_sets
from avsr.data.directory import write_directory
from avsr.errors import UserError
from avsr.media.audio import read_audio
from avsr.media.write import write_clip


def read(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    faults = Faults()
    clips = read_folder(root, faults)[1]
    faults.announce()
    return clips


def table(root, headings, rows, name="clips.csv"):
    """Each row is given the path of a video of its own."""
    delimiter = "\t" if name.endswith("tsv") else ","
    lines = [f"{n}.mp4{delimiter}{row}\n" for n, row in enumerate(rows)]
    videos = {f"{n}.mp4": "" for n in range(len(rows))}
    return read(root, videos | {name: f"path{delimiter}{headings}\n" + "".join(lines)})


@pytest.mark.parametrize(
    "texts", [['"go', "on", "now"], ["go", "on", '"now'], ['"go', 'on"', '"now" he said']]
)
def test_a_lone_quote_in_a_tsv_is_text(tmp_path, texts):
    clips = table(tmp_path, "text\tspeaker", [f"{x}\tAnn" for x in texts], "clips.tsv")
    assert [(x.text, x.speaker) for x in clips] == [(x, "Ann") for x in texts]


def test_two_lone_quotes_in_a_csv_do_not_join_rows(tmp_path):
    with pytest.raises(UserError, match=r"clips.csv:2: a quote"):
        table(tmp_path, "text", ['"go', 'on"', "now"])


@pytest.mark.parametrize("name", ["clips.tsv", "clips.csv"])
def test_a_file_name_may_hold_a_newline(tmp_path, name):
    text = 'path,text,source\n"a\nb.mp4",go,"my\ntalk.mp4"\nc.mp4,on,\n'
    files = {"a\nb.mp4": "", "c.mp4": "", name: text.replace(",", ",\t"["tsv" in name])}
    first, second = read(tmp_path, files)
    assert (first.video.name, first.source, second.text) == ("a\nb.mp4", "my\ntalk.mp4", "on")


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("speaker", ["Ann", "", "", "Bo", ""], ["Ann", "Ann", "Ann", "Bo", "Bo"]),
        ("speaker", ["Ann", "Ann", "\u3003", "unknown"], ["Ann", "Ann", "Ann", "unknown"]),
        ("speaker", ["", "Ann", "Ann"], ["", "Ann", "Ann"]),
        ("split", ["Train", "", "test", ""], ["train", "train", "test", "test"]),
        ("split", ["test", "", "", "test"], ["test", "", "", "test"]),
        ("source", ["a", "", "b", ""], ["a", "a", "b", "b"]),
    ],
)
def test_blank_cells_of_a_merged_column_take_the_value_above(tmp_path, column, cells, expected):
    clips = table(tmp_path, f"text,{column}", [f"go,{cell}" for cell in cells])
    assert [getattr(x, column) for x in clips] == expected


@pytest.mark.parametrize(
    ("column", "cells"),
    [("speaker", ["Ann", "Ann", "Bo", ""]), ("split", ["train", "train", "test", ""])],
)
def test_an_ambiguous_blank_cell_names_its_line(tmp_path, column, cells):
    with pytest.raises(UserError, match=f"clips.csv:5: its {column} is blank"):
        table(tmp_path, f"text,{column}", [f"go,{cell}" for cell in cells])


@pytest.mark.parametrize(
    ("headings", "usual", "broken"),
    [
        ("text,speaker", "go,Ann", "Bin blue, now"),
        ("text,speaker", "go,Ann", "Bin blue,now"),
        ("text,speaker", "go,ann", "Thank you, Bo"),
        ("text,speaker", "go,Ann", "Thank you, Ann,"),
        ("text,speaker", "go,Ann", "Bin blue, now,Ann"),
        ("text,speaker,notes", "go,Ann", "Bin blue, now,Ann"),
        ("text,speaker,notes", "go,Ann,", "It costs 1,000,Ann,"),
        ("text,notes", "go,", "Bin blue, now"),
        ("text,source", "go,talk", "Bin blue, now"),
        ("text,split", "go,train", "Bin blue, now"),
        ("text,start,end", "go,,", "Bin blue, now,"),
        (" text, speaker", " go, Ann", " Bin blue, now"),
    ],
)
def test_an_unquoted_comma_names_its_line(tmp_path, headings, usual, broken):
    with pytest.raises(UserError, match=r"clips\.csv:3: "):
        table(tmp_path, headings, [usual, broken, usual, usual, usual])


def test_a_speaker_with_one_clip_and_stray_spaces_are_no_mistakes(tmp_path):
    rows = ["go,Ann", "go, Ann", "go,Ann", "go,Ann", "go,Bo", '"yes, now",cy', " go, Di"]
    speakers = [each.speaker for each in table(tmp_path, "text,speaker", rows)]
    assert speakers == ["Ann", "Ann", "Ann", "Ann", "Bo", "cy", "Di"]


def test_a_table_has_annotations_and_unpadded_times_too(tmp_path):
    rows = ["go [noise] on,0:0:12.80,0:0:14.900", "go [inaudible],0:0:1.5,0:0:2.0"]
    first, second = table(tmp_path, "text,start,end", rows)
    assert (first.text, first.start, first.doubt, bool(second.doubt)) == ("go on", 12.08, "", True)


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Clips")
    sheet.append(["Recordings, spring"])
    sheet.merge_cells("A1:E1")
    sheet.append([])
    sheet.append(["File", "Text", "Speaker", "Start", "End"])
    sheet.append(["a.mp4", "yes, now", 7, datetime.time(0, 1, 2, 500_000), 64])
    sheet.append([None, 42.0, 7, datetime.timedelta(seconds=65.25), "1:06"])
    sheet.append(["b.mp4", True, "Zoé", datetime.time(1, 2), 63.5])
    sheet.append(["b.mp4", 0.5, None, 0, 1])
    sheet["D6"].number_format, sheet["B7"].number_format = "h:mm", "0%"
    sheet.merge_cells("A4:A5")
    sheet.merge_cells("C6:C7")
    book.save(tmp_path / "clips.xlsx")
    clips = read(tmp_path, {"a.mp4": "", "b.mp4": "", "~$clips.xlsx": "lock"})
    assert [(x.video.name, x.text, x.speaker, x.start, x.end) for x in clips] == [
        ("a.mp4", "yes, now", "7", 62.5, 64),
        ("a.mp4", "42", "7", 65.25, 66),
        ("b.mp4", "True", "Zoé", 62, 63.5),
        ("b.mp4", "50%", "Zoé", 0, 1),
    ]
    assert read_folder(tmp_path / "clips.xlsx", Faults())[1] == clips


def test_sheets_name_sets_and_a_date_in_the_text_names_its_row(tmp_path):
    book = openpyxl.Workbook()
    for title in ("Train", "Test"):
        sheet = book.create_sheet(title)
        sheet.append(["path", "text"])
        sheet.append([f"{title}.mp4", "go"])
    book.save(tmp_path / "clips.xlsx")
    assert [x.split for x in read(tmp_path, {"Train.mp4": "", "Test.mp4": ""})] == ["train", "test"]
    sheet["B2"] = datetime.date(2024, 5, 1)
    book.save(tmp_path / "clips.xlsx")
    with pytest.raises(UserError, match=r"clips.xlsx\[Test\]:2: the spreadsheet made a date"):
        read(tmp_path, {})


def test_a_damaged_workbook_is_one_line(tmp_path):
    with pytest.raises(UserError, match=r"clips.xlsx: not an Excel workbook"):
        read(tmp_path, {"a.mp4": "", "clips.xlsx": "path,text"})
    assert [each.text for each in read(tmp_path, {"a.txt": "go"})] == ["go"]


def beside(root, *stems):
    files = {f"{stem}.{kind}": "go" for stem in stems for kind in ("mp4", "txt")}
    found = {x.video.relative_to(root).as_posix()[:-4]: x for x in read(root, files)}
    return [(found[stem].split, found[stem].speaker) for stem in stems]


@pytest.mark.parametrize(
    "name",
    [
        *("test", "Test", "TEST", "test_set", "testset", "TestData", "testing", "eval", "heldout"),
        *("held-out", "Hold out", "03_test", "test2", "final test", "test-clean", "evaluation"),
    ],
)
def test_a_test_folder_is_found_beside_stray_folders_and_files(tmp_path, name):
    found = beside(tmp_path, "train/a", f"{name}/b", "extra/c", "d")
    assert found == [("train", ""), ("test", ""), ("", ""), ("", "")]


@pytest.mark.parametrize(
    "expected",
    [
        {"Ann/train/a": ("train", "Ann"), "Ann/test/b": ("test", "Ann"), "Bo/c": ("", "Bo")},
        {"train/Ann/a": ("train", "Ann"), "val/Bo/b": ("dev", "Bo"), "extra/c": ("", "")},
        {"Ann/a": ("", "Ann"), "Bo/b": ("", "Bo"), "test/Cy/c": ("test", "Cy")},
        {"a": ("", ""), "test/b": ("test", "")},
        {"train/a": ("train", ""), "train/test/b": ("test", ""), "c": ("", "")},
        {"my test/train/a": ("train", "my test"), "my test/Val/b": ("dev", "my test")},
        {"Ann/a": ("", "Ann"), "Val/b": ("", "Val"), "contest/c": ("", "contest")},
        {"blood test/a": ("", "blood test"), "train station/b": ("", "train station")},
        {"Dev Patel/a": ("", "Dev Patel"), "child development/b": ("", "child development")},
        {"train/Dev Patel/a": ("train", "Dev Patel"), "test/Val/b": ("test", "Val")},
        {"train/eye_test/a": ("train", "eye_test"), "test/Bo/b": ("test", "Bo")},
        {"Val/train/a": ("train", "Val"), "Bo/test/b": ("test", "Bo")},
        {"GRID train/a": ("train", ""), "GRID test/b": ("test", "")},
        {"Ann/a": ("", "Ann"), "Ann test/b": ("test", "")},
        {"Ann/a": ("", "Ann"), "grid_test/b": ("test", "")},
        {"Ann/a": ("", "Ann"), "for testing only/b": ("test", "")},
        {"train/a": ("train", ""), "Monday test/b": ("test", ""), "Val/c": ("dev", "")},
        {"test person 1/a": ("", "test person 1"), "test person 2/b": ("", "test person 2")},
    ],
)
def test_sets_lie_above_or_below_speakers(tmp_path, expected):
    assert beside(tmp_path, *expected) == list(expected.values())


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["train", "test", "val", "Ann", "x"]), max_size=3)))
def test_whatever_lies_under_a_test_folder_is_test_data(paths):
    found = find_sets(dict(enumerate([["train"], ["other"], *paths])))
    assert [found[2 + n][0] == "test" for n in range(len(paths))] == ["test" in x for x in paths]


@pytest.mark.parametrize(
    "expected",
    [
        {"train/yes": "train yes", "Test/yes": "test yes", "extra/no": "no", "Test": None},
        {"yes/train": "train yes", "yes/test": "test yes", "no/test": "test no", "no/extra": "no"},
        {"yes": "yes", "yes/test": "test yes", "no": "no"},
        {"train/test": "train test", "train/go": "train go", "test/go": "test go"},
        {"Ann/test": "test", "Ann/go": "go", "Bo/test": "test", "Bo/go": "go"},
        {"yes": "yes", "no": "no", "test": "test"},
        {"yes/test/s1": "test yes", "no/train/s2": "train no"},
    ],
)
def test_phrase_folders_keep_their_sets_and_may_be_called_test(tmp_path, expected):
    clips = read(tmp_path, {f"{folder}/1.mp4": "" for folder in expected})
    found = {x.video.parent: f"{x.split} {x.text}".strip() for x in clips}
    assert {folder: found.get(tmp_path / folder) for folder in expected} == expected


def test_set_folders_without_transcripts_are_not_phrases(tmp_path):
    with pytest.raises(UserError, match="have no transcripts"):
        read(tmp_path, {"train/1.mp4": "", "test/1.mp4": "", "extra/1.mp4": ""})


@pytest.mark.parametrize(
    "files",
    [
        {"Training set.csv": "a.mp4,go", "held_out.csv": "x/b.mp4,on", "old.csv": "a.mp4,no"},
        {"clips.csv": "a.mp4,go", "lists/my_test.csv": "x/b.mp4,on"},
        {"clips.csv": "a.mp4,go\nTest/c.mp4,on"},
        {"clips.csv": "path,text,source\na.mp4,go,train/t.mp4\nx/b.mp4,on,test/t.mp4"},
        {"text": "a go\nc on", "video.scp": "a a.mp4\nc Test/c.mp4"},
        {"tr/text": "a go", "tr/video.scp": "a a.mp4"}
        | {"eval92/text": "b on", "eval92/video.scp": "b x/b.mp4"},
    ],
)
def test_tables_and_kaldi_directories_keep_their_test_set(tmp_path, files):
    clips = read(tmp_path, {"a.mp4": "", "x/b.mp4": "", "Test/c.mp4": ""} | files)
    assert {x.text: x.split == "test" for x in clips} == {"go": False, "on": True}


def test_a_folder_that_is_named_after_a_word_or_a_recording_is_no_set(tmp_path):
    rows = "path,text,source\ntest/a.mp4,Test,\ntest_drive/b.mp4,go,test drive.mp4\nc.mp4,on,\n"
    files = {"test/a.mp4": "", "test_drive/b.mp4": "", "c.mp4": "", "clips.csv": rows}
    assert [each.split for each in read(tmp_path, files)] == ["", "", ""]


def test_the_run_says_that_it_took_folders_for_speakers(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "avsr"):
        beside(tmp_path, "monday/a", "tuesday/b")
    assert "folders are taken for speakers (monday, tuesday)" in caplog.text


@pytest.fixture
def kaldi(tmp_path):
    """Collects a directory whose recording of 2 s has the given `segments` lines."""
    folder = tmp_path / "own"
    folder.mkdir()
    sound = np.random.default_rng(0).normal(0, 0.1, 32000).astype(np.float32)
    write_clip(folder / "rec.mp4", np.zeros((50, 16, 16, 3), np.uint8), sound)
    (folder / "video.scp").write_text("rec rec.mp4\n")

    def run(first, second, text="go"):
        (folder / "text").write_text(f"a {text}\nb on\n")
        (folder / "segments").write_text(f"a rec {first}\nb rec {second}\n")
        entries = collect(folder, "en", faults := Faults(), 1, tmp_path / "channels")[1]
        faults.announce()
        return [each.utterance for each in entries], faults

    return run


@pytest.mark.parametrize("channel", ["", "0", "1", "A"])
def test_an_open_end_is_the_end_of_the_recording(kaldi, channel):
    (first, second), _ = kaldi(f"0 1 {channel}", f"1.00 -1 {channel}")
    assert first.segment == ("rec", 0, 1)
    assert second.segment == ("rec", 1, pytest.approx(2, abs=0.05))
    assert first.audio is None


def test_the_channel_column_selects_the_sound(kaldi, tmp_path):
    tones = 0.5 * np.sin(2 * np.pi * np.outer(np.arange(16000) / 8000, [300, 1000]))
    with wave.open(str(tmp_path / "own/rec.wav"), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes((32767 * tones).astype(np.int16).tobytes())
    (tmp_path / "own/wav.scp").write_text("rec rec.wav\n")
    utterances, _ = kaldi("0 1 0", "0 -1 1")
    spectra = [abs(np.fft.rfft(read_audio(x.audio), 32000))[[600, 2000]] for x in utterances]
    assert np.round(np.array(spectra) / 8000, 1).tolist() == [[1, 0], [0, 1]]
    assert len({each.recording for each in utterances}) == 2
    with pytest.raises(UserError, match=r"selects channel 2.*count channels from 0"):
        kaldi("0 1 1", "1 2 2")


@pytest.mark.parametrize("entry", ["0", "1 0.5", "0 nan", "0 1 left", "0 1 0 0"])
def test_a_broken_segment_names_its_utterance(kaldi, entry):
    with pytest.raises(UserError, match="segments: 'a' must"):
        kaldi(entry, "1 2")


def test_a_clip_whose_text_is_in_doubt_is_left_out_and_named(kaldi):
    utterances, faults = kaldi("0 1", "1 2", "go <unk>")
    assert [each.id for each in utterances] == ["b"]
    assert "'a': '<unk>' marks speech" in faults[Fault.DOUBT][0]


def test_our_own_data_directory_is_read_back(kaldi, tmp_path):
    utterances, _ = kaldi("0 1", "1 -1")
    write_directory(tmp_path / "data", utterances)
    entries = collect(tmp_path / "data", "en", faults := Faults(), 1)[1]
    assert ([each.utterance for each in entries], faults) == (utterances, {})


def test_former_ids_are_kept_and_perturbed_copies_share_their_source(kaldi, tmp_path):
    (tmp_path / "own/utt2uniq").write_text("a s1_a\nb s1_b\n")
    assert [each.stable_id for each in kaldi("0 1", "1 2")[0]] == ["s1_a", "s1_b"]
    files = {"x.mp4": "", "y.mp4": "", "video.scp": "x x.mp4\nsp-x y.mp4", "text": "a go\nsp-a go"}
    files |= {"segments": "a x 0 1\nsp-a sp-x 0 1.1", "utt2uniq": "a a\nsp-a a"}
    assert [(x.source, x.original_id) for x in read(tmp_path / "sp", files)] == [("x", "")] * 2
