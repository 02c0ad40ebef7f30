"""The manifest that stage 0 writes gives the same data directories, with the user's changes."""

import csv
import shutil

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from avsr.corpora.custom.comparison import Comparison, SpeakerFaces
from avsr.corpora.custom.division import divide
from avsr.data.directory import read_directory
from avsr.data.manifest import Manifest
from avsr.errors import UserError
from avsr.media.write import write_clip
from avsr.recipe.prepare import prepare
from tests.corpora.custom.test_custom_division import described, entries

CUES = "".join(f"00:00:0{n},0 --> 00:00:0{n},9\n<v Ann>go, {n}\n\n" for n in range(8))
FORMS = {
    "transcripts": {
        f"{who}/-take {n}.{kind}": f"Say {n} [laughs]"
        for who in ("Zoé", "=Bo")
        for n in range(3)
        for kind in ("mp4", "txt")
    },
    "subtitles": {"talk.mp4": "", "talk.srt": CUES},
    "phrases": {f"{x}/{n}.mp4": "" for x in ("yes", "please call my sister now") for n in range(3)},
    "table": {f"{n}.mp4": "" for n in range(6)}
    | {
        "clips.csv": "path,text,source,source_start,timings,labelled_by,task,audio\n"
        + "".join(f"{n}.mp4,go 2{n},r{n // 2},{n},0-0.5 0.5-1,whisper,read,ok\n" for n in range(6))
    },
    "kaldi": {
        "a.mp4": "",
        "video.scp": "r a.mp4",
        "cropped": "r",
        "text": "".join(f"u{n} go on\n" for n in range(6)),
        "segments": "".join(f"u{n} r {n - 0.2} {n + 0.7}\n" for n in range(6)),
        "utt2uniq": "".join(f"u{n} old{n}\n" for n in range(6)),
    },
}


@pytest.fixture
def first(tmp_path, monkeypatch):
    """Prepares a corpus of one of the forms, and returns its `data` folder."""
    monkeypatch.setattr("avsr.corpora.custom.corpus.compare", lambda *_, **__: Comparison())

    def run(form):
        for number, (name, text) in enumerate(FORMS[form].items()):
            (path := tmp_path / "own" / name).parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".mp4":
                pictures = np.full((200, 16, 16, 3), 9 * number, np.uint8)
                write_clip(path, pictures, np.zeros(128_000, np.float32))
            else:
                path.write_text(text)
        prepare("custom", tmp_path / "first", corpus=tmp_path / "own", language="en", jobs=1)
        return tmp_path / "first/data"

    return run


def again(table):
    prepare("custom", table.parent / "second", corpus=table, language="en", jobs=1)
    return table.parent / "second/data"


def contents(data):
    return {x.relative_to(data): x.read_text() for x in data.rglob("[!.]*") if x.is_file()}


def edited(data, change):
    with (data / "clips.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    change(rows)
    with (table := data.parents[1] / "edited.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return table


@pytest.mark.parametrize("form", FORMS)
def test_a_copy_of_the_manifest_gives_the_same_files(first, tmp_path, form):
    data = first(form)
    assert contents(again(shutil.copy(data / "clips.csv", tmp_path / "copy.csv"))) == contents(data)


def test_changes_are_taken_as_they_are(first):
    def change(rows):
        rows[0] |= {"split": "test", "speaker": "Cy", "text": "Hello, 2!", "end": "0.5"}
        del rows[1]

    data = first("subtitles")
    before = read_directory(data / "main/train")
    second = again(edited(data, change))
    (moved,) = read_directory(second / "main/test_unseen")
    assert (moved.speaker, moved.text, moved.segment) == ("Cy", "hello two", ("talk", 0, 0.5))
    trained = [(x.stable_id, x.text) for x in read_directory(second / "main/train")]
    assert trained == [(x.id, x.text) for x in before[2:]]
    assert Manifest.read(second).splits[0].shares_recordings


def test_the_task_can_be_changed(first):
    data = first("phrases")
    table = edited(data, lambda rows: [row.update(task="Sentences") for row in rows])
    assert (Manifest.read(data).task, Manifest.read(again(table)).task) == ("words", "sentences")


def test_a_manifest_that_was_edited_in_place_can_be_given_back(first):
    table = first("subtitles") / "clips.csv"
    table.write_text(table.read_text().replace("go zero", "stop"))
    prepare("custom", table.parents[1], corpus=table, jobs=1)
    assert read_directory(table.parent / "main/train")[0].text == "stop"
    assert ",stop," in table.read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1].update(task="phrases"), ":3: 'phrases' is not a task"),
        (lambda rows: rows[1].update(task="words"), ":3: its task is words"),
        (lambda rows: rows[1].update(avsr_id=rows[0]["avsr_id"]), ":3: .*an id of its own"),
    ],
)
def test_a_mistake_names_its_line(first, change, message):
    with pytest.raises(UserError, match=message):
        again(edited(first("subtitles"), change))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.sampled_from(["a", "b", "c", "unknown"]), st.just("x")),
        min_size=8,
        max_size=30,
    ),
    st.sets(st.sampled_from("ab"), max_size=1),
)
def test_a_division_is_reproduced_from_its_marks(rows, unseen):
    # Faces this similar are one person only while a's name is a guess from a folder.
    faces = {"a": np.array([[1, 0]]), "c": np.array([[np.cos(0.35), np.sin(0.35)]])}
    made = entries([*rows, *[(0, "c", "x")] * 3])
    try:
        original = divide(made, unseen, None, False, Comparison((), SpeakerFaces(faces, {"a"})))
    except UserError:
        reject()  # too few clips are left beside the unseen speaker's recordings
    by_id = {each.utterance.id: each for each in made}
    marked = [
        described(
            by_id[each.id],
            split=folder.name.partition("_")[0],
            overlapped="overlapped" in folder.name,
            from_manifest=True,
        )
        for folder, members in original.directories().items()
        for each in members
    ]
    second = divide(marked, (), None, False, Comparison((), SpeakerFaces(faces)))
    assert second.directories() == original.directories()
