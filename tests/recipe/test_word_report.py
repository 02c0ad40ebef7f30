import json
import unicodedata
from collections import Counter

import pytest
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath

from avsr.data.manifest import Manifest
from avsr.data.table import read_table, write_table
from avsr.recipe.report import report
from avsr.score import confusions
from tests import toy
from tests.score.experiment import write_corpus, write_decoding, write_ranked

WORDS = ["سلام", "καλημέρα", r"$\x$", "<b>", *(f"w{n}" for n in range(8))]


def scored(out):
    screen = report(out, ["compact"])
    return json.loads((out / "exp/compact/results.json").read_text("utf-8"))[0], screen


def test_a_word_counts_from_its_rank_on_and_a_failed_clip_is_wrong(tmp_path):
    said = {f"s{1 + rank // 6}_{rank}": word for rank, word in enumerate(WORDS)} | {"s2_x": "w1"}
    write_corpus(tmp_path, {"unseen": said}, task="words")
    ranked = dict.fromkeys(said, tuple(unicodedata.normalize("NFD", word) for word in WORDS))
    write_ranked(tmp_path, ranked | {"s2_x": []}, failed={"s2_x": "no face"})
    row, screen = scored(tmp_path)
    for top in (1, 3, 5, 10):
        low, high = row[f"top{top}_interval"]
        assert low < row[f"top{top}"] == pytest.approx(100 * top / 13) and high > row[f"top{top}"]
    assert [(x["top10"], x["failed"]) for x in row["by_speaker"].values()] == [
        (100, 0),
        (400 / 7, 1),
    ]
    assert "wer" not in row and "WER" not in screen and "88.5" in screen
    page = (tmp_path / "exp/compact/report.html").read_text("utf-8")
    assert "<bdi>καλημέρα</bdi> → <bdi>سلام</bdi>" in page and "<b>" not in page


def test_a_sentence_model_gets_top_1_and_a_recording_is_drawn_whole(tmp_path):
    said = {f"s1_{n}": "yes" for n in range(200)}
    write_corpus(tmp_path, {"unseen": said}, task="words")
    write_decoding(tmp_path, said | {f"s1_{n}": "yes yes" for n in range(100)})
    alone, screen = scored(tmp_path)
    assert (alone["top1"], alone["top3"]) == (50, None) and "Top-3" not in screen
    segments = {f"s1_{n}": f"sentence{n // 10} 0 1" for n in range(200)}
    write_table(tmp_path / "data/both/test_unseen/segments", segments)
    assert alone["top1_interval"] == pytest.approx((43, 57), abs=1.5)
    assert scored(tmp_path)[0]["top1_interval"] == pytest.approx((28, 72), abs=5)


def test_a_classifier_is_decoded_and_ranked(avsr, tmp_path):
    data = toy.prepared(tmp_path, timings=False, no_face=["unseen0"]).data
    Manifest.read(data).model_copy(update={"task": "words"}).write(data)
    for path in data.rglob("text"):
        write_table(path, {key: text.split()[1] for key, text in read_table(path).items()})
    train = ["train", "--config", toy.SCALED / "mstcn.yaml", "--set", "train.epochs=1"]
    for command in (train, ["decode"]):
        result = avsr(*command, "--out", tmp_path, "--tag", "compact", "--ngpu", 0)
        assert result.status == 0, result.err
    row, _ = scored(tmp_path)
    assert (row["search"], row["failed"], row["top3"]) == ("classifier", 1, 75)  # of three words


def test_the_hardest_words_and_their_matrix():
    pairs = Counter({("a", "a"): 3, ("a", "c"): 1, ("b", "c"): 2, ("b", "a"): 1, ("b", ""): 5})
    pairs["c", "c"] = 1
    assert confusions.by_word(pairs) == [("b", 8, 0, "c"), ("a", 4, 75, "c"), ("c", 1, 100, "")]
    assert confusions.most_confused_matrix(pairs, 2).rows == {"b": [0, 2, 6], "c": [0, 1, 0]}


def test_matplotlib_joins_arabic_letters_from_right_to_left():
    def outline(text):
        return TextPath((0, 0), text, prop=FontProperties("DejaVu Sans")).vertices.tolist()

    assert outline("بيت") == outline("\ufe91\ufef4\ufe96")  # initial, medial and final forms
    points = TextPath((0, 0), "\u0627\u062f", prop=FontProperties("DejaVu Sans")).vertices
    top = points[points[:, 1].argmax()]
    assert top[0] > points[:, 0].max() / 2  # the tall alef is written first, so stands on the right
