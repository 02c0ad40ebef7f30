import json
import shutil

import pytest

from avsr.data.directory import read_ctm, read_table, write_table
from tests import toy


@pytest.fixture
def out(toy_run, tmp_path):
    return shutil.copytree(toy_run.out, tmp_path / "moved here")


@pytest.fixture
def decode(avsr, out):
    return lambda *options: avsr("decode", "--out", out, "--tag", "toy", "--ngpu", 0, *options)


def decoded(out, name):
    return out / "exp/toy/partial/decode" / name


def test_unreadable_clips_are_scored_as_deletions_and_counted(avsr, decode, out):
    assert decode("--snr", "clean,0").status == 0
    assert avsr("report", "--out", out, "--tag", "toy").status == 0
    rows = json.loads((out / "exp/toy/results.json").read_text())
    clean = [row for row in rows if row["snr"] is None and row["search"] == "grammar"]
    assert {
        (r["protocol"], r["streams"]): (r["utterances"], r["failed"], r["errors"]) for r in clean
    } == {
        ("overlapped", "v"): (6, 1, 2),
        ("overlapped", "a"): (6, 1, 2),
        ("overlapped", "av"): (6, 1, 2),
        ("unseen", "v"): (4, 1, 2),
        ("unseen", "a"): (4, 0, 0),
        ("unseen", "av"): (4, 0, 0),  # the sound is still there
    }
    assert {row["snr"] for row in rows} == {None, 0}


def test_word_times_are_within_two_frames(decode, out):
    decode("--snr", "clean")
    truth = read_ctm(out / "data/all/ctm")
    found = read_ctm(decoded(out, "unseen_av_clean_grammar") / "ctm")
    assert len(found) == 4
    for key, words in found.items():
        for word, true in zip(words, truth[key], strict=True):
            assert word[1:] == pytest.approx(true[1:], abs=0.081)


def test_a_new_noise_level_decodes_nothing_else(decode, out):
    decode("--snr", "clean,0")
    before = toy.snapshot(out)
    decode("--snr", "0,clean", "--streams", "v,av")
    assert toy.rewritten(out, before) == set()
    decode("--snr", "clean,0,-5")
    changed = toy.rewritten(out, before)
    assert changed and all("babble_-5dB" in name for name in changed)


def test_noisy_hypotheses_do_not_depend_on_the_batch(decode, out):
    folder = decoded(out, "overlapped_a_white_-15dB_greedy")
    results = []
    for frames in (1, 1000):
        decode("--snr=-15", "--noise", "white", "--set", f"search.batch_frames={frames}")
        results.append((read_table(folder / "text"), read_ctm(folder / "ctm")))
        shutil.rmtree(folder)
    assert results[0] == results[1]
    assert results[0][0] != read_table(out / "data/partial/test_overlapped/text")


def test_a_changed_test_set_is_decoded_again(decode, out):
    decode("--snr", "clean")
    for name in ("text", "utt2spk", "video.scp"):
        path = out / "data/partial/test_unseen" / name
        write_table(
            path, {key: value for key, value in read_table(path).items() if key != "unseen1"}
        )
    decode("--snr", "clean")
    assert "unseen1" not in read_table(decoded(out, "unseen_v_clean_grammar") / "text")


def test_a_model_is_never_scored_on_clips_that_it_was_trained_on(decode, out):
    with (out / "exp/toy/partial/model/utt2spk").open("a") as seen:
        seen.write("overlapped3 s1\n")
    result = decode()
    assert result.status == 2 and "was trained on 'overlapped3'" in result.err
