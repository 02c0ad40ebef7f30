"""Small clips in which every frame, of picture and of sound, says where it came from."""

from pathlib import Path

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.data.archive import write_archive
from avsr.data.directory import TimedWord, Utterance
from avsr.data.example import Example, ExampleStore, WordSpan
from avsr.data.table import write_table
from avsr.text.grammar import Grammar

GRAMMAR = Grammar({"verb": ("bin", "lay"), "colour": ("red", "blue"), "letter": ("a", "b", "c")})
WORDS = ["", *(word for slot in GRAMMAR.slots.values() for word in slot)]  # silence first
CLIP, FRAME, WORD = range(3)  # a frame's three pixels, which its sound repeats


def make_clips(count, seed):
    """Utterances of two speakers, and their examples by id."""
    rng, utterances, examples = np.random.default_rng(seed), [], {}
    for clip in range(count):
        spoken, spans = [0] * rng.integers(9), []
        for slot in GRAMMAR.slots.values():
            word, frames = slot[rng.integers(len(slot))], int(rng.integers(1, 6))
            spans.append(WordSpan(word, len(spoken), len(spoken) + frames))
            spoken += [WORDS.index(word)] * frames + [0] * rng.integers(2)
        spoken += [0] * rng.integers(9)
        marks = np.array([(clip, *each) for each in enumerate(spoken)], np.uint8)
        arrays = {
            "video": marks[:, None],
            "found": marks[:, FRAME] % 3 > 0,
            "audio": marks[:, np.arange(SAMPLES_PER_FRAME) % 3].astype(np.float32),
        }
        key, text = f"clip{clip}", " ".join(span.word for span in spans)
        timed = tuple(TimedWord(word, start / FPS, end / FPS) for word, start, end in spans)
        utterances.append(Utterance(key, f"s{clip % 2}", text, Path(key), timed))
        examples[key] = Example(key, arrays, text, spans, utterances[-1].speaker)
    return utterances, examples


def write_store(folder, mouths, sounds, found=None):
    """What stages 1 and 2 leave, for these crops and 16-bit samples by id."""
    found = found or {key: np.ones(len(mouth), bool) for key, mouth in mouths.items()}
    frames = {
        "crops": {key: len(mouth) for key, mouth in mouths.items()},
        "audio": {key: -(-len(sound) // SAMPLES_PER_FRAME) for key, sound in sounds.items()},
    }
    for name, counts in frames.items():
        write_table(folder / name / "utt2num_frames", counts)
        failed = (mouths.keys() | sounds.keys()) - counts.keys()
        write_table(folder / name / "failed", dict.fromkeys(failed, "unreadable"))
    write_archive(folder / "crops/mouth.scp", mouths)
    write_archive(folder / "crops/found.scp", found)
    write_archive(folder / "audio/audio.scp", sounds)
    return ExampleStore(folder / "crops", folder / "audio")
