import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration, WhisperTokenizer

from avsr.data.example import Example, framed
from avsr.data.mel import WHISPER_LEVEL
from avsr.errors import UserError
from avsr.media.audio import read_audio
from avsr.recognizers.whisper.decoders import GrammarDecoder, GreedyDecoder, spell_grammar
from avsr.recognizers.whisper.pieces import cut_at_pauses
from avsr.recognizers.whisper.recognizer import WhisperRecognizer
from avsr.search.word_times import confidence
from avsr.text.grammar import Grammar
from avsr.text.normalise import normalise_words
from tests import published, toy

CPU, END = torch.device("cpu"), 256
GRAMMAR = Grammar({"verb": ("go", "goes", "up"), "letter": ("f", "s"), "digit": ("two", "ten")})
NOISE = Example("", {"audio": np.random.default_rng(0).uniform(-0.5, 0.5, (30, 640)).astype("f4")})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return published.whisper(tmp_path_factory.mktemp("whisper"))


def encode(text):
    return list(text.encode())


def decode(tokens):
    return bytes(tokens).decode(errors="replace")


def favouring(*tokens):
    logits = np.full(END + 1, -30.0)
    logits[list(tokens)] = 0
    return logits


def written_freely(text, language="en", limit=99):
    decoder, tokens = GreedyDecoder(decode, language, END, limit), iter([*encode(text), END])
    while not decoder.done:
        decoder.choose(favouring(next(tokens)))
    return [each.word for each in decoder.words()]


def test_free_writing_is_parted_into_words():
    assert written_freely(" Oui, déjà vu ! 5%") == ["Oui,", "déjà", "vu !", "5%"]
    assert written_freely("你好。", "zh") == ["你", "好。"]
    assert written_freely("ที่ดี", "th") == ["ที่", "ดี"]
    assert written_freely(" ...") == []


def test_only_a_loop_that_never_ends_is_cut():
    assert written_freely(" no no no no") == ["no"] * 4
    assert " ".join(written_freely(" ha ha ha so" + " go on" * 20, limit=50)) == "ha ha ha so go on"


def test_a_loop_is_left_long_before_the_limit():
    assert written_freely(" so" + " go on" * 60, limit=444) == ["so", "go", "on"]


@given(st.integers(0, 2**32 - 1))
def test_whatever_the_scores_the_sentence_is_the_grammars(seed):
    decoder, rng = GrammarDecoder(spell_grammar(GRAMMAR, encode, END)), np.random.default_rng(seed)
    while not decoder.done:
        decoder.choose(rng.normal(0, 3, END + 1))
    assert GRAMMAR.accepts(" ".join(each.word for each in decoder.words()))
    assert all(0 < each.confidence <= 1 and each.start < each.end for each in decoder.words())


def test_confidence_is_shared_among_spellings_but_not_among_words():
    decoder = GrammarDecoder(spell_grammar(GRAMMAR, encode, END))
    for tokens in [b" ", b"gG", b"o", b" ", b"fs", b"2", [END]]:
        decoder.choose(favouring(*tokens))
    expected = [("go", 0, 3, 1), ("f", 3, 5, 0.5), ("two", 5, 6, 1)]
    assert [(*x[:3], round(x.confidence, 3)) for x in decoder.words()] == expected


@given(st.integers(1, 4000))
def test_the_pieces_of_a_clip_make_it_up_and_end_in_its_pauses(frames):
    sound = (np.arange(frames) % 200 >= 10).astype(np.float32)[:, None]
    starts, pieces = zip(*cut_at_pauses(sound), strict=True)
    assert np.array_equal(np.concatenate(pieces), sound)
    assert list(starts) == np.cumsum([0, *map(len, pieces)])[:-1].tolist()
    assert all(0 < len(each) <= 750 and each[0] == 0 for each in pieces)


@pytest.mark.parametrize("precision", ["int8", "fp32"])
@pytest.mark.parametrize("grammar", [None, GRAMMAR])
def test_words_are_in_order_and_the_same_alone_as_in_a_batch(folder, grammar, precision):
    recognizer = WhisperRecognizer(folder, CPU, grammar=grammar, precision=precision)
    speech = [toy.example("go at up by in"), toy.example("up in", 1)]
    silent = Example("silent", {"audio": np.zeros((20, 640), np.float32)})
    mute = Example("mute", {"video": speech[0].arrays["video"]})
    *together, none, nothing = recognizer.recognize([*speech, silent, mute], "av")
    assert none == nothing == []
    for example, words in zip(speech, together, strict=True):
        (alone,) = recognizer.recognize([example], "a")
        assert words and [(x.word, x.end) for x in alone] == [(x.word, x.end) for x in words]
        times = [time for each in words for time in (each.start, each.end)]
        assert times == sorted(times) and times[0] >= 0 and times[-1] <= len(example) / 25
    assert recognizer.recognize(speech, "v") == [[], []]


def test_a_long_clip_keeps_its_times_but_is_refused_under_a_grammar(folder):
    sound = np.zeros((900, 640), np.float32)
    sound[800:] = np.random.default_rng(0).normal(0, 0.1, (100, 640))
    clip = Example("long", {"audio": sound})
    recognizer = WhisperRecognizer(folder, CPU, "fr")
    recognizer.config["max_target_positions"] = 20
    (words,) = recognizer.recognize([clip], "a")
    assert words and all(20 <= each.start < each.end <= 36 for each in words)
    twice = Example("twice", {"audio": np.tile(sound, (2, 1))})
    [result] = recognizer.decode([twice], Counter())
    assert result.words[0].start < 36 < result.words[-1].start
    with pytest.raises(UserError, match="long: too long for one sentence"):
        WhisperRecognizer(folder, CPU, grammar=GRAMMAR).recognize([clip], "a")


def with_settings(folder, copy, **settings):
    path = shutil.copytree(folder, copy) / "generation_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    return copy


def tokens_written(recognizer, monkeypatch):
    written = []
    monkeypatch.setattr(
        GreedyDecoder, "words", lambda decoder: written.extend(decoder.tokens) or []
    )
    recognizer.recognize([NOISE], "a")
    return written


@pytest.mark.parametrize(
    ("settings", "language", "shown"),
    [
        ({}, "fr", None),
        ({}, "French", "Go on."),
        ({"language": "french"}, None, None),
        ({"is_multilingual": False}, None, None),
    ],
)
def test_free_writing_equals_the_librarys_greedy_search(
    folder, tmp_path, monkeypatch, settings, language, shown
):
    # Whatever it would write first is barred there.
    first = tokens_written(WhisperRecognizer(folder, CPU, "fr", precision="fp32"), monkeypatch)[0]
    special = list(range(END + 1, END + len(published.SPECIAL)))
    barred = {"begin_suppress_tokens": [first, END], "suppress_tokens": [7, *special]}
    own = with_settings(folder, tmp_path / "own", **barred, **settings)
    recognizer, options = (
        WhisperRecognizer(own, CPU, language, precision="fp32"),
        {"language": language},
    )
    library = WhisperForConditionalGeneration.from_pretrained(own)
    if shown:
        recognizer = recognizer.with_prompt([shown], language)
        text = WhisperTokenizer.from_pretrained(own).encode(f" {shown}", add_special_tokens=False)
        options["prompt_ids"] = torch.tensor([published.TOKENS["startofprev"], *text])
    if not settings.get("is_multilingual", True):
        del library.generation_config.lang_to_id  # as in the published English models
    sound = NOISE.arrays["audio"].ravel()
    sound = (sound - sound.mean()) * WHISPER_LEVEL / sound.std()
    features = WhisperFeatureExtractor()(sound, sampling_rate=16_000, return_tensors="pt")
    written = tokens_written(recognizer, monkeypatch)
    expected = library.generate(features.input_features, max_new_tokens=len(written), **options)
    assert len(written) > 10 and written == expected[0].tolist()


def test_an_english_model_has_no_other_language_whatever_it_lists(folder, tmp_path):
    english = with_settings(folder, tmp_path / "english", is_multilingual=False)
    with pytest.raises(UserError, match="knows no language 'fr'; choose from en"):
        WhisperRecognizer(english, CPU, "fr")


def test_it_can_be_shown_text_made_to_copy_it_or_held_and_stays_as_it_was(folder):
    whisper = WhisperRecognizer(folder, CPU, "en")
    free, prompted = (
        whisper.recognize([NOISE], "a"),
        whisper.with_prompt(["Set blue soon."] * 99, "en"),
    )
    assert prompted.recognize([NOISE], "a") != free
    assert prompted.align(NOISE, "too long " * 50) == []
    first, second, third = whisper.align(NOISE, "Lay red, now.")
    assert (first.word, second.word, third.word) == ("Lay", "red,", "now.")
    assert first.end <= second.start
    held = WhisperRecognizer(folder, CPU, grammar=GRAMMAR).recognize([NOISE], "a")
    assert whisper.with_grammar(GRAMMAR).recognize([NOISE], "a") == held
    assert whisper.recognize([NOISE], "a") == free


@pytest.mark.parametrize("heads", [[[1, 0], [7, 1]], [[1, 5]]])
def test_alignment_heads_that_the_model_lacks_are_ignored(folder, tmp_path, heads):
    distilled = with_settings(folder, tmp_path / "distilled", alignment_heads=heads)
    [words] = WhisperRecognizer(distilled, CPU, "en").recognize([NOISE], "a")
    assert words and [words] == WhisperRecognizer(folder, CPU, "en").recognize([NOISE], "a")


def test_the_detected_language_is_the_one_that_is_written(folder):
    whisper, heard = WhisperRecognizer(folder, CPU), Counter()
    whisper.decode([NOISE], heard)
    assert [whisper.detect_language([NOISE])] == list(heard)
    assert WhisperRecognizer(folder, CPU, "fr").detect_language([NOISE]) == "fr"


def test_sound_without_detected_speech_has_no_say_in_the_language(folder):
    music, heard = Example("", NOISE.arrays | {"speech": np.full(30, 0.8)}), Counter()
    WhisperRecognizer(folder, CPU).decode([music], heard)
    assert not heard


@pytest.mark.slow
def test_a_long_window_equals_the_librarys_search_with_timestamps(real_data):
    name, clips = "openai/whisper-tiny", sorted((real_data / "wild/clips").glob("*.mp4"))[:6]
    sound = framed(np.concatenate([read_audio(each) for each in clips]), 400)
    example = Example("", {"audio": sound, "speech": np.ones(400)})
    [result] = WhisperRecognizer(name, CPU, "en", precision="fp32").decode([example], Counter())
    samples = (sound - sound.mean()).ravel() * WHISPER_LEVEL / sound.std()
    features = WhisperFeatureExtractor()(samples, sampling_rate=16_000, return_tensors="pt")
    library = WhisperForConditionalGeneration.from_pretrained(name)
    [tokens] = library.generate(features.input_features, language="en", return_timestamps=True)
    expected = WhisperTokenizer.from_pretrained(name).decode(tokens, skip_special_tokens=True)
    assert [each.word for each in result.words] == expected.split()


def test_an_unknown_language_is_refused(folder):
    with pytest.raises(UserError, match="knows no language 'eng'; did you mean 'en'"):
        WhisperRecognizer(folder, CPU, "eng")


@pytest.mark.parametrize("name", ["generation_config.json", "tokenizer.json"])
def test_a_folder_that_lacks_a_file_is_refused(folder, tmp_path, name):
    copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns(name))
    with pytest.raises(UserError, match=name):
        WhisperRecognizer(copy, CPU)


@pytest.mark.slow
@pytest.mark.parametrize("held", [False, True])
def test_the_published_model_hears_and_times_a_real_sentence(real_data, held):
    samples = read_audio(real_data / "grid" / "corpus" / "s1" / "lwbs1s.mp4")
    noise = np.random.default_rng(0).normal(0, 0.01, 48000).astype(np.float32)
    clips = [Example("clip", {"audio": framed(each, 75)}) for each in (samples, noise)]
    grammar = Grammar.read(Path(__file__).parents[2] / "egs/grid/conf/grammar.txt")
    recognizer = WhisperRecognizer("openai/whisper-tiny", CPU, grammar=grammar if held else None)
    words, none = recognizer.recognize(clips, "a")
    first, *others = (each.word for each in normalise_words(words))
    assert " ".join(others) == "white by s one soon"
    assert first == "lay" or not held  # left free, it hears "play"
    assert 0.3 < words[0].start < 1.2 and 1.8 < words[-1].end < 2.7
    assert none == []


def test_a_users_prompt_is_text_and_is_refused_if_it_does_not_fit(folder):
    whisper = WhisperRecognizer(folder, CPU)
    assert whisper.with_user_prompt("<|endoftext|>").recognize([NOISE], "a")
    with pytest.raises(UserError, match="--prompt: has 201 tokens"):
        whisper.with_user_prompt("x" * 200)


def test_a_users_prompt_that_leads_whisper_astray_is_dropped(folder):
    def sureness(recognizer):
        return confidence(recognizer.decode([NOISE], Counter())[0].words)

    whisper, prompts = WhisperRecognizer(folder, CPU), ["WTO", "a b c", "Ngozi", "0", "xyz?"]
    plain = sureness(whisper)
    kept = [sureness(whisper.with_prompt([each], None)) for each in prompts]
    assert min(kept) < plain < 0.4
    found = [sureness(whisper.with_user_prompt(each)) for each in prompts]
    assert found == [each if each >= 0.4 else max(each, plain) for each in kept]


def test_translation_sets_the_task_and_needs_a_model_that_has_it(folder, tmp_path):
    with pytest.raises(UserError, match="cannot translate"):
        WhisperRecognizer(folder, CPU).translating()
    tasks = {
        "transcribe": published.TOKENS["transcribe"],
        "translate": published.TOKENS["nospeech"],
    }
    whisper = WhisperRecognizer(with_settings(folder, tmp_path / "own", task_to_id=tasks), CPU)
    assert whisper.translating().recognize([NOISE], "a") != whisper.recognize([NOISE], "a")
