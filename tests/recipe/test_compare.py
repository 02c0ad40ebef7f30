import json

import pytest

from tests.score.experiment import write_corpus, write_decoding, write_ranked

SAID = {f"s{1 + n % 2}_{n}": "set blue at b" for n in range(40)}


def wrong(clips):
    """One word in four is wrong in the first `clips`."""
    return SAID | dict.fromkeys(list(SAID)[:clips], "set blue at p")


@pytest.fixture
def out(tmp_path):
    write_corpus(tmp_path, {"unseen": SAID})
    write_decoding(tmp_path, wrong(20), "one")
    write_decoding(tmp_path, wrong(4), "two")
    return tmp_path


@pytest.fixture
def compare(avsr, out):
    def run(*arguments):
        result = avsr("compare", *arguments, "--out", out, "--json")
        return json.loads(result.out) if result.status == 0 else result.err

    return run


def test_matching_rows_are_tested(avsr, compare, out):
    write_decoding(out, SAID, "two", streams="a")
    [row] = compare("one", "two")
    assert (row["a"]["wer"], row["b"]["wer"], row["difference"]) == (12.5, 2.5, -10)
    assert row["interval"][0] < -10 < row["interval"][1] < 0 and row["verdict"] == "better"
    assert compare(out / "exp/one", f"{out}/exp/two/")[0]["interval"] == row["interval"]
    last = avsr("compare", "one", "two", "--out", out).out.splitlines()[-1].split()
    assert last[:5] + last[-2:] == ["video", "clean", "12.50", "2.50", "-10.00", "<0.001", "better"]


def test_default_searches_meet_whatever_their_names(compare, out):
    write_decoding(out, SAID, "three", search="joint+grammar", default_search=True)
    for tag in ("one", "three"):
        write_decoding(out, wrong(30), tag, search="greedy")
    searches = [(row["a"]["search"], row["b"]["search"]) for row in compare("one", "three")]
    assert searches == [("grammar", "joint+grammar"), ("greedy", "greedy")]


def test_views_of_one_experiment_meet_in_every_condition(compare, out):
    write_decoding(out, SAID, "one", streams="av")
    write_decoding(out, wrong(8), "one", streams="av", snr=0, seed=0)
    rows = compare("one:v", "one:av")
    assert [(r["snr"], r["a"]["wer"], r["b"]["wer"]) for r in rows] == [
        (None, 12.5, 0),
        (0, 12.5, 5),
    ]
    assert [row["b"]["streams"] for row in compare("one:v", "one")] == ["v"]


def test_a_speaker_is_compared_where_the_other_clips_differ(compare, out):
    own = {key: text for key, text in SAID.items() if key.startswith("s1")}
    write_corpus(out / "other", {"unseen": own})
    write_decoding(out / "other", own)
    assert "test sets differ: only one has 's2_1'" in compare("one", out / "other/exp/compact")
    [row] = compare("one", out / "other/exp/compact", "--speaker", "s1")
    assert (row["utterances"], row["difference"]) == (20, -12.5)


def test_other_references_are_refused(compare, out):
    write_corpus(out / "other", {"unseen": wrong(1)})
    write_decoding(out / "other", SAID)
    assert "references for 's1_0' differ" in compare("one", out / "other/exp/compact")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"seed": 1}, "seeds 0 and 1"), ({"noise_source": "y"}, "different recordings")],
)
def test_other_noise_is_refused(compare, out, change, message):
    noisy = {"streams": "a", "snr": 0, "seed": 0, "noise_source": "x"}
    write_decoding(out, SAID, "one", **noisy)
    write_decoding(out, SAID, "two", **noisy | change)
    assert message in compare("one", "two")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("one twoo", "did you mean 'two'"),
        ("one:a two", "run stage 4 on both"),
        ("one two --speaker s11", "did you mean 's1'"),
        ("one /", "not an experiment"),
    ],
)
def test_mistakes_get_one_line(compare, arguments, message):
    [line] = compare(*arguments.split()).splitlines()
    assert message in line


def test_words_are_compared_by_top_1(compare, out):
    labels = dict.fromkeys(SAID, "yes")
    write_corpus(out, {"unseen": labels}, task="words")
    write_ranked(out, dict.fromkeys(SAID, ("no", "yes")), "ranks")
    write_decoding(out, labels, "spells")
    [row] = compare("ranks", "spells")
    assert (row["a"]["top1"], row["b"]["top1"], row["verdict"]) == (0, 100, "better")
