import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from avsr.data.batch import collate
from avsr.data.config import AugmentConfig
from avsr.data.damage import KINDS
from avsr.data.example import ExampleStore
from avsr.data.filtering import filter_utterances
from avsr.data.loading import Batches, balanced
from avsr.data.noise import speech_power
from avsr.data.sampler import BatchPlan
from avsr.data.utterances import Utterances
from avsr.text.tokenizer import TokenConfig, Tokenizer
from tests.data.clips import GRAMMAR, WORDS, make_clips, write_store

TOKENIZER = Tokenizer.fit(TokenConfig(), WORDS)
UTTERANCES, EXAMPLES = make_clips(8, 0)
MOUTHS = {key: each.arrays["video"] for key, each in EXAMPLES.items()}
SOUNDS = {key: each.arrays["audio"].astype(np.int16).ravel() for key, each in EXAMPLES.items()}
EVERYTHING = AugmentConfig(
    **dict.fromkeys(["splice", "trim", "disguise", "time_mask", *KINDS], 0.5),
    **dict.fromkeys(["stutter", "speed", "babble", "white", "speaker"], 0.2),
    variable_length=True,
)
PLAN = BatchPlan((0, 0, 1), [5, 0, 3, 6])


@pytest.fixture
def store(tmp_path):
    return write_store(tmp_path, MOUTHS, SOUNDS)


def assert_same(first, second):
    assert (first.ids, first.texts) == (second.ids, second.texts)
    torch.testing.assert_close(first[2:], second[2:], rtol=0, atol=0)


def test_without_augmentation_a_batch_is_its_clips(store):
    batch = Batches(UTTERANCES, store, TOKENIZER, AugmentConfig())[PLAN]
    assert_same(batch, collate([store.load(UTTERANCES[clip]) for clip in PLAN[1]], TOKENIZER))


def test_the_text_is_the_target_where_the_timings_lack_a_word(store):
    clip = replace(UTTERANCES[0], words=UTTERANCES[0].words[:2])
    assert Batches([clip], store, TOKENIZER, AugmentConfig())[BatchPlan((0,), [0])].texts == [
        clip.text
    ]


def test_a_batch_depends_on_its_plan_alone_in_any_worker(store):
    batches = Batches(UTTERANCES, store, TOKENIZER, EVERYTHING)
    worker = pickle.loads(pickle.dumps(batches))
    other = batches[PLAN._replace(seed=(0, 1, 1))]
    assert_same(batches[PLAN], worker[PLAN])
    assert not torch.equal(other.streams["video"].x, batches[PLAN].streams["video"].x)
    assert all(map(GRAMMAR.accepts, other.texts))


def test_reading_only_the_chosen_frames_equals_transforming_whole_clips(store, monkeypatch):
    plans = [BatchPlan((seed,), list(range(8))) for seed in range(10)]
    for augment in (EVERYTHING, EVERYTHING.model_copy(update={"speed": 0, "excerpts": 0.5})):
        quick = Batches(UTTERANCES, store, TOKENIZER, augment)
        whole = pickle.loads(pickle.dumps(quick))
        monkeypatch.setattr(whole.store, "load_addresses", store.load)
        monkeypatch.setattr(whole.store, "read_frames", lambda example: example)
        for plan in plans:
            assert_same(quick[plan], whole[plan])


def test_a_store_in_memory_gives_the_same_batches_and_is_never_changed(store):
    in_memory = ExampleStore.in_memory([store.load(each) for each in UTTERANCES])
    read, kept = (Batches(UTTERANCES, x, TOKENIZER, EVERYTHING) for x in (store, in_memory))
    for plan in (BatchPlan((seed,), list(range(8))) for seed in range(20)):
        assert_same(kept[plan], read[plan])


def test_the_parts_of_a_batch_agree_on_excerpts_and_differ_in_other_draws(store):
    batches = Batches(UTTERANCES, store, TOKENIZER, AugmentConfig(excerpts=0.5, white=1))
    sizes = set()
    for seed in range(10):
        first, second = (batches[PLAN._replace(seed=(seed,), part=part)] for part in (0, 1))
        assert first.ids == second.ids
        assert first.streams["audio"].x[0, 0, 0] != second.streams["audio"].x[0, 0, 0]
        sizes.add(len(first.ids))
    assert sizes == {4, 8}


@pytest.mark.parametrize(("noise", "snr"), [("babble", 0), ("babble", -5), ("white", 3)])
def test_training_noise_has_the_configured_snr(store, noise, snr):
    augment = AugmentConfig(**{noise: 1}, snr=(snr, snr))
    batch = Batches(UTTERANCES, store, TOKENIZER, augment)[PLAN]
    for noisy, clip in zip(batch.streams["audio"].x.numpy(), PLAN[1], strict=True):
        clean = store.load(UTTERANCES[clip]).arrays["audio"]
        ratio = speech_power(clean) / np.mean((noisy[: len(clean)] - clean) ** 2)
        assert 10 * np.log10(ratio) == pytest.approx(snr, abs=0.01)


def test_a_competing_sentence_is_as_loud_as_asked(store):
    augment = AugmentConfig(speaker=1, speaker_snr=(4, 4))
    batch = Batches(UTTERANCES, store, TOKENIZER, augment)[PLAN]
    for noisy, clip in zip(batch.streams["audio"].x.numpy(), PLAN[1], strict=True):
        clean = store.load(UTTERANCES[clip]).arrays["audio"]
        ratio = speech_power(clean) / speech_power(noisy[: len(clean)] - clean)
        assert 10 * np.log10(ratio) == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize("noise", [{}, {"babble": 1}])
def test_muted_sound_and_padding_stay_silent_in_noise(store, noise):
    batch = Batches(UTTERANCES, store, TOKENIZER, AugmentConfig(muted=1, **noise))[PLAN]
    audio = batch.streams["audio"]
    heard = audio.x.any(-1)
    assert not heard[~audio.mask].any()
    assert (heard.sum(1) < audio.lengths).all() and heard.any(1).all()


def test_no_clip_outside_the_training_set_is_spliced_in_or_made_into_babble(store, tmp_path):
    train = UTTERANCES[:7]
    alone = write_store(
        tmp_path / "alone", *({u.id: each[u.id] for u in train} for each in (MOUTHS, SOUNDS))
    )
    augment = AugmentConfig(splice=1, babble=0.5, speaker=0.5)
    assert_same(*(Batches(train, each, TOKENIZER, augment)[PLAN] for each in (store, alone)))


def test_a_teacher_gets_the_same_frames_without_the_noise_and_damage(store):
    both, augment = (
        ("video", "audio"),
        AugmentConfig(white=1, blurred=1, dropped=1, trim=1, stutter=0.2),
    )
    batch = Batches(UTTERANCES, store, TOKENIZER, augment, clean_streams=both)[PLAN]
    for name in both:
        assert torch.equal(batch.clean[name].present, batch.streams[name].present)
        assert not torch.equal(batch.clean[name].x, batch.streams[name].x)
    frames = {frame.tobytes() for frame in MOUTHS[batch.ids[0]]}
    assert all(x.numpy().tobytes() in frames for x in batch.clean["video"].x[0, :3])


def test_clips_without_transcripts_are_marked_and_units_follow_their_frames(store):
    unlabelled = [replace(each, text="", words=()) for each in UTTERANCES[4:]]
    units = {key: mouth[:, 0, 0].astype(np.int16) for key, mouth in MOUTHS.items()}
    augment = AugmentConfig(splice=0.5, trim=1, stutter=0.2, speed=0.2)
    batches = Batches(UTTERANCES[:4], store, TOKENIZER, augment, unlabelled=unlabelled, units=units)
    batch = batches[PLAN]
    video = batch.streams["video"]
    assert batch.labelled.tolist() == [False, True, True, False]
    assert torch.equal(batch.targets.units[video.mask], video.x[..., 0, 0][video.mask].long())


def test_a_model_without_sound_gets_no_babble(tmp_path):
    batches = Batches(UTTERANCES, write_store(tmp_path, MOUTHS, {}), TOKENIZER, EVERYTHING)
    assert list(batches[PLAN].streams) == ["video"]


def test_clips_that_are_unreadable_or_cut_short_are_left_out_and_named(tmp_path):
    ends = {key: example.words[-1].end for key, example in EXAMPLES.items()}
    cut = {"clip0": MOUTHS["clip0"][: ends["clip0"]], "clip1": MOUTHS["clip1"][: ends["clip1"] - 1]}
    clips = [*UTTERANCES[:3], replace(UTTERANCES[3], words=())]
    kept, causes = filter_utterances(clips, write_store(tmp_path, cut, {}))
    assert list(kept) == clips[:1]
    assert "cut short" in causes.pop("clip1")
    assert causes == {"clip2": "has no frames", "clip3": "has no frames"}


def test_excerpts_need_timings_and_words_for_tokens(store):
    augment, untimed = AugmentConfig(excerpts=1), [replace(x, words=()) for x in UTTERANCES]
    ids = [UTTERANCES[clip].id for clip in PLAN[1]]
    assert Batches(UTTERANCES, store, TOKENIZER, augment)[PLAN].ids == 2 * ids
    assert Batches(untimed, store, TOKENIZER, augment)[PLAN].ids == ids
    letters = Tokenizer.fit(TokenConfig(kind="character"), WORDS)
    assert Batches(UTTERANCES, store, letters, augment)[PLAN].ids == ids
    phrases = Tokenizer.fit(TokenConfig(phrases=True), [each.text for each in UTTERANCES])
    assert Batches(UTTERANCES, store, phrases, augment)[PLAN].ids == ids


@pytest.mark.parametrize(
    ("balance", "expected"), [(0, [36, 9, 1]), (0.5, [36, 18, 6]), (1, [36, 27, 5])]
)
def test_balancing_repeats_the_speakers_who_have_few_clips(balance, expected):
    speakers = "a" * 36 + "b" * 9 + "c"
    clips = [replace(UTTERANCES[0], id=f"{x}{at}", speaker=x) for at, x in enumerate(speakers)]
    repeated = balanced(Utterances.of(clips), balance)
    assert list(Counter(repeated.speakers()).values()) == expected
    assert {each.id for each in repeated} == {each.id for each in clips}


def test_a_third_as_many_clips_are_perturbed_while_settling(store):
    batches = Batches(UTTERANCES, store, TOKENIZER, AugmentConfig(disguise=1))
    assert batches[PLAN].perturbed == 4
    plans = [PLAN._replace(seed=(seed,), settling=True) for seed in range(60)]
    assert sum(batches[plan].perturbed for plan in plans) / 240 == pytest.approx(1 / 3, abs=0.08)
