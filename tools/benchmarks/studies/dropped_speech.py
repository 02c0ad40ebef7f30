"""Compare avsr with plain Whisper on hard speech, and count the words it finds in other sound.

    python -m tools.benchmarks.studies.dropped_speech speech CLIPS WORK [--joined] [--video]
    python -m tools.benchmarks.studies.dropped_speech no-speech SOUND_FILE...

CLIPS is a folder whose `index.tsv` has the columns path, text and speaker. Transcripts are kept in
WORK, so an interrupted run resumes; delete its `avsr` folder after changing the code.
"""

import argparse
import csv
import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import av
import librosa
import numpy as np
from rapidfuzz.distance import Levenshtein

import avsr
from avsr.clock import SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.data.example import Example, framed
from avsr.data.noise import Recordings, speech_power
from avsr.media.audio import read_audio
from avsr.score.bootstrap import RateCounts, paired
from avsr.text.equivalents import normalise_for_scoring
from avsr.transcribe.transcriber import Transcriber

CONDITIONS = "clean", "pitch:1.5", "pitch:1.7", "babble:5", "babble:0"
WHISPER_LEVEL = 0.05  # the root mean square of every clip's speech
PAUSE = 15  # frames after each clip of a programme
SIDE = 224  # pixels
TALKERS = 8  # in babble
MOST_TOKENS = 64  # for one clip, so that a loop does not dominate plain Whisper's error rate


class Clip(NamedTuple):
    path: Path
    text: str
    speaker: str
    sound: np.ndarray  # (T, 640)


def read_clips(folder: Path) -> list[Clip]:
    clips = []
    with (folder / "index.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            samples = read_audio(folder / row["path"])
            assert samples is not None
            sound = framed(samples, len(samples) // SAMPLES_PER_FRAME)
            sound = sound * (WHISPER_LEVEL / speech_power(sound) ** 0.5)
            clips.append(Clip(folder / row["path"], row["text"], row["speaker"], sound))
    return clips


def degraded(clip: Clip, clips: list[Clip], condition: str, seed: int, pause: int) -> np.ndarray:
    """The clip's samples and `pause` more frames. Babble is made of the other speakers."""
    kind, _, amount = condition.partition(":")
    sound = np.pad(clip.sound, [(0, pause), (0, 0)])
    if kind == "pitch":
        semitones = 12 * np.log2(float(amount))
        return librosa.effects.pitch_shift(sound.ravel(), sr=SAMPLE_RATE, n_steps=semitones)
    if kind == "babble":
        others = [each.sound.ravel() for each in clips if each.speaker != clip.speaker]
        rng = np.random.default_rng([seed, [each.path for each in clips].index(clip.path)])
        noise = Recordings(others, TALKERS).draw(Example("", {"audio": sound}), rng)
        sound = sound + noise * (WHISPER_LEVEL / 10 ** (float(amount) / 20))
    return sound.ravel()


@cache
def _library_model(name: str) -> tuple[Any, Any]:
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    model = WhisperForConditionalGeneration.from_pretrained(name)
    return WhisperProcessor.from_pretrained(name), model


def plain_whisper(name: str, recordings: Sequence[np.ndarray]) -> list[str]:
    """Greedy search by transformers' own `generate`, which is told that the speech is English."""
    processor, model = _library_model(name)
    long = len(recordings[0]) > 30 * SAMPLE_RATE
    padding = {"truncation": False, "padding": "longest"} if long else {}
    options = {"return_timestamps": True} if long else {"max_new_tokens": MOST_TOKENS}
    texts = []
    for at in range(0, len(recordings), 5):
        inputs = processor(
            list(recordings[at : at + 5]),
            sampling_rate=SAMPLE_RATE,
            return_tensors="pt",
            return_attention_mask=True,
            **padding,
        )
        tokens = model.generate(**inputs, language="en", **options)
        texts += processor.batch_decode(tokens, skip_special_tokens=True)
    return texts


def cached(path: Path, transcribe: Callable[[], list[str]]) -> list[str]:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(transcribe(), indent=0))
    return json.loads(path.read_text())


def pictures(clip: Clip, pause: int) -> np.ndarray:
    """One for each frame of the sound; the last is held through the pause."""
    with av.open(clip.path) as container:
        decoded = container.decode(video=0)
        frames = [each.to_ndarray(width=SIDE, height=SIDE, format="rgb24") for each in decoded]
    return np.array(frames)[np.arange(len(clip.sound) + pause).clip(max=len(frames) - 1)]


def with_avsr(
    model: Transcriber, videos: Sequence[np.ndarray], recordings: Sequence[np.ndarray]
) -> list[str]:
    return [
        " ".join(segment.text for segment in model.transcribe(video, samples=samples))
        for video, samples in zip_longest(videos, recordings)
    ]


def errors_by_clip(clips: list[Clip], hypotheses: list[str]) -> np.ndarray:
    """(clips, 2) word errors and words, for one hypothesis a clip or one for all of them."""
    said = [normalise_for_scoring(clip.text, "en").split() for clip in clips]
    heard = [normalise_for_scoring(text, "en").split() for text in hypotheses]
    words = [len(each) for each in said]
    if len(heard) == len(said):
        errors = np.array(list(map(Levenshtein.distance, said, heard)))
    else:
        edits = Levenshtein.editops([word for each in said for word in each], heard[0])
        owners = np.cumsum(words)[:-1].searchsorted([each.src_pos for each in edits], "right")
        errors = np.bincount(owners, minlength=len(clips))
    return np.stack([errors, words], 1)


def compare(options: argparse.Namespace) -> None:
    """Print a row for each condition. The bootstrap resamples clips, with all their draws."""
    clips, model = read_clips(options.clips), avsr.load(options.model, language=options.language)
    form, pause = ("joined", PAUSE) if options.joined else ("clips", 0)

    def in_form(arrays: list[np.ndarray]) -> list[np.ndarray]:
        return [np.concatenate(arrays)] if options.joined else arrays

    videos = in_form([pictures(each, pause) for each in clips]) if options.video else []
    streams = "video" if options.video else "sound"
    own_folder = options.work / "avsr" / f"{streams}_{options.language or 'detected'}"
    for condition in options.conditions:
        counts = np.zeros((2, len(clips), 2), int)
        for seed in range(1, options.draws + 1) if condition.startswith("babble") else [0]:
            sounds = in_form([degraded(each, clips, condition, seed, pause) for each in clips])
            name = Path(Path(options.model).name, f"{form}_{condition}_{seed}.json")
            plain = partial(plain_whisper, options.model, sounds)
            own = partial(with_avsr, model, videos, sounds)
            counts[0] += errors_by_clip(clips, cached(options.work / "plain" / name, plain))
            counts[1] += errors_by_clip(clips, cached(own_folder / name, own))
        first, second = (
            RateCounts(each[:, 0], each[:, 1], more_is_better=False) for each in counts
        )
        result = paired(first, second)
        print(
            f"{condition:11} plain {first.rate:5.1f}  avsr {second.rate:5.1f}  "
            f"{result.difference:+.1f} ({result.interval[0]:+.1f} to {result.interval[1]:+.1f})  "
            f"{result.verdict}",
            flush=True,
        )


def count_invented_words(options: argparse.Namespace) -> None:
    """The files are joined, with ten seconds of silence after each."""
    silence = np.zeros(10 * SAMPLE_RATE, np.float32)
    sounds = [read_audio(path) for path in options.sounds]
    samples = np.concatenate([x for each in sounds if each is not None for x in (each, silence)])
    transcript = avsr.load(options.model).transcribe(samples=samples)
    print(
        f"{len(samples) / SAMPLE_RATE / 60:.1f} minutes: {len(transcript.unread)} unread spans, "
        f"words: {[each.text for each in transcript]}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    speech, no_speech = commands.add_parser("speech"), commands.add_parser("no-speech")
    speech.set_defaults(run=compare)
    speech.add_argument("clips", type=Path)
    speech.add_argument("work", type=Path)
    speech.add_argument("--joined", action="store_true", help="as one programme")
    speech.add_argument("--video", action="store_true", help="give avsr the pictures too")
    speech.add_argument("--language", choices=["en"], help="for avsr (default: detected)")
    speech.add_argument("--conditions", nargs="+", default=CONDITIONS)
    speech.add_argument("--draws", type=int, default=5, help="of babble, with seeds from 1")
    no_speech.set_defaults(run=count_invented_words)
    no_speech.add_argument("sounds", type=Path, nargs="+")
    for command in (speech, no_speech):
        command.add_argument("--model", default="openai/whisper-base")
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
