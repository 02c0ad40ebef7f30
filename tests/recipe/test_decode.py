import json
import os
import shutil
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.data.ctm import read_ctm
from avsr.data.table import read_table, write_table
from avsr.files import write_text
from avsr.recipe import conditions, hypotheses
from avsr.recipe.experiment import Experiment
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.neural.recognizer import NeuralRecognizer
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


@pytest.mark.slow
def test_the_results_do_not_depend_on_the_number_of_processes(decode, out, monkeypatch):
    run_jobs, used, results = hypotheses.run_jobs, [], []

    def recorded(work, jobs, processes):
        used.append((processes, work.threads))
        return run_jobs(work, jobs, processes)

    monkeypatch.setattr(hypotheses, "run_jobs", recorded)
    monkeypatch.setattr(hypotheses, "usable_cores", lambda: 8)
    options = "--snr=clean,-5", "--set=search={beam: 2, nbest: 2, batch_frames: 60}", "--nj=2"
    for work_per_process in (hypotheses._WORK_PER_PROCESS, 1):
        monkeypatch.setattr(hypotheses, "_WORK_PER_PROCESS", work_per_process)
        shutil.rmtree(decoded(out, ""), ignore_errors=True)
        assert decode(*options).status == 0
        results.append({path: path.read_bytes() for path in decoded(out, "").glob("*/*")})
    assert used == [(1, 1), (2, 1)]  # a small job starts no process
    assert results[0] == results[1] and any(path.name == "nbest" for path in results[0])


@given(
    cores=st.integers(1, 256),
    batches=st.integers(0, 300),
    frames=st.integers(1, 2400),
    megabytes=st.sampled_from([1, 4, 90, 1000]),
)
@settings(derandomize=True, deadline=None, max_examples=50)
def test_processes_fit_the_cores_and_the_memory(cores, batches, frames, megabytes):
    weights = SimpleNamespace(stat=lambda: SimpleNamespace(st_size=megabytes * 1e6))
    model, store = SimpleNamespace(rglob=lambda _: [weights]), SimpleNamespace(frames={"a": frames})
    batch = [SimpleNamespace(id="a")], 18 * [SimpleNamespace(search=SimpleNamespace(beam=1))]
    processes, threads = hypotheses._processes_and_threads(batches * [batch], model, store, cores)
    assert 1 <= processes <= max(1, batches) and 1 <= processes * threads <= cores
    assert threads == 1 or megabytes >= 90
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert processes == 1 or processes * (500 + 2 * megabytes) * 1e6 < memory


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


def test_an_interrupted_decoding_resumes_with_the_same_result(decode, out, monkeypatch):
    options = ("--snr", "clean", "--streams", "av", "--set", "search.batch_frames=1")
    decode(*options)
    folder = decoded(out, "unseen_av_clean_grammar")
    whole = (folder / "ctm").read_text()
    shutil.rmtree(folder.parent)
    real, seen = hypotheses.TestSetDecoder.decode, []

    def fails_once(self, examples, jobs):
        seen.append(examples[0].id)
        if len(seen) == 3:
            raise MemoryError
        return real(self, examples, jobs)

    monkeypatch.setattr(hypotheses.TestSetDecoder, "decode", fails_once)
    with pytest.raises(MemoryError):
        decode(*options)
    [journal] = folder.parent.glob(".journal*")
    journal.write_bytes(journal.read_bytes() + b'\n\0\0\n{"cut sho')
    assert decode(*options).status == 0
    assert len(seen) == len(set(seen)) + 1 and (folder / "ctm").read_text() == whole


def test_rows_of_an_older_grammar_are_dropped(decode, out):
    decode("--snr", "0", "--streams", "a")
    (out / "exp/toy/partial/model/grammar.txt").write_text("verb: go\nplace: at\n")
    decode("--snr", "clean", "--streams", "a")
    assert [path.name for path in out.glob("exp/toy/partial/decode/unseen*0dB*")] == [
        "unseen_a_babble_0dB_greedy"
    ]


def cases(out, prefix):
    return {path.name.removeprefix(prefix) for path in decoded(out, "").glob(f"{prefix}*")}


def test_only_conditions_that_affect_a_view_are_decoded_and_each_input_is_embedded_once(
    decode, out, monkeypatch
):
    real, embedded = NeuralRecognizer.embed, []

    def counted(self, examples, names):
        embedded.extend(names)
        return real(self, examples, names)

    monkeypatch.setattr(NeuralRecognizer, "embed", counted)
    assert decode("--snr", "clean,0", "--damage", "covered,muted,late=120").status == 0
    damaged = {name.removesuffix("_grammar") for name in cases(out, "unseen_")} - {
        f"{view}_{level}{search}"
        for view in ("v", "a", "av")
        for level in ("clean", "babble_0dB")
        for search in ("", "_greedy")
    }
    assert damaged == {"v_covered", "a_muted", "a_babble_0dB+muted"} | {
        f"av_{noise}{damage}"
        for noise in ("", "babble_0dB+")
        for damage in ("covered", "muted", "late=120")
    }
    assert (embedded.count("video"), embedded.count("audio")) == (2 * 2, 2 * 6)  # two test sets


def test_a_seed_gives_the_same_corrupted_clips_whatever_the_batch_and_other_conditions(
    decode, out, monkeypatch
):
    real = hypotheses.TestSetDecoder._corrupt

    def corrupted(*options):
        seen = {}

        def recorded(self, example, condition):
            result = real(self, example, condition)
            seen[example.id, str(condition)] = {k: x.tobytes() for k, x in result.arrays.items()}
            return result

        monkeypatch.setattr(hypotheses.TestSetDecoder, "_corrupt", recorded)
        shutil.rmtree(decoded(out, ""), ignore_errors=True)
        assert decode("--snr=0", "--streams=av", "--damage=covered,muted", *options).status == 0
        return seen

    whole = corrupted("--noise=babble,white,speaker")
    alone = corrupted("--noise=speaker", "--noise=babble", "--set=search.batch_frames=1")
    assert len(alone) > 40 and alone.items() <= whole.items()
    other = corrupted("--noise=speaker", "--seed=1")
    for key in (("unseen1", "speaker 0 dB"), ("unseen1", "covered")):
        assert other[key] != whole[key]


@pytest.mark.parametrize(("on", "source"), [("test", "dev"), ("dev", "train")])
def test_other_voices_never_come_from_the_clips_that_are_scored(
    decode, out, monkeypatch, on, source
):
    real, heard = conditions.competitor, []

    def recorded(store, utterances):
        heard.extend(each.id for each in utterances)
        return real(store, utterances)

    monkeypatch.setattr(conditions, "competitor", recorded)
    assert decode("--snr=0", "--streams=a", "--noise=speaker", "--on", on).status == 0
    assert heard == list(read_table(out / "data/partial" / source / "text"))
    assert bool(cases(out, "dev_")) == (on == "dev") != bool(cases(out, "unseen_"))


def test_a_model_that_reads_no_words_is_refused(decode, out):
    model = out / "exp/toy/partial/model"
    SavedConfig.read(model).model_copy(update={"readers": ()}).write(model)
    result = decode()
    assert result.status == 2 and "only a starting point" in result.err


def test_a_key_that_the_recorded_config_lacks_is_no_change(avsr, tmp_path):
    experiment = Experiment.named("compact")
    record = tmp_path / "exp/compact/config.yaml"
    values = experiment.config.model_dump(mode="json", exclude_defaults=True)
    write_text(record, json.dumps(values))
    assert avsr("plan", "--out", tmp_path, "--no-trains").out == "compact\n"
    values["train"]["epochs"] = 12345
    write_text(record, json.dumps(values))
    planned = avsr("plan", "--out", tmp_path, "--no-trains")
    assert planned.status == 0 and "changed since stage 3; using the model" in planned.err
