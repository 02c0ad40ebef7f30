"""A synthetic demo corpus in the folder layout of LRS2 or LRS3.

A `ClipPlan` is the plan of one clip to render. A "talk" is a folder of clips from one recording.
"""

import math
from collections.abc import Mapping
from random import Random
from typing import NamedTuple

from avsr.clock import FPS
from avsr.corpora.demo.phonemes import PHONEMES, SILENCE
from avsr.corpora.demo.script import CAST, ClipPlan, Phone, Speaker
from avsr.corpora.lrs.reader import PRETRAIN
from avsr.corpora.lrs.transcripts import HEADER
from avsr.data.directory import TimedWord

UNLABELLED = "unlabelled"
_LAUGHTER = "{LG}"
# The words, with their phonemes, for each position in a sentence. Some sentences stop early so that
# every word can end one. Otherwise SentencePiece would not learn each word as a single token.
_SLOTS = (
    {"WE": "w iy", "YOU": "y uw", "PEOPLE": "p iy p l"},
    {"NEED": "n iy d", "MAKE": "m ey k", "LOVE": "l ah v", "SEE": "s iy"},
    {"WATER": "w ao t ah", "FOOD": "f uw d", "CHANGE": "ch ey n jh", "TIME": "t aa ih m"},
    {"NOW": "n aa uw", "FIRST": "f ah s t"},
)
# (set, index of its first talk, number of talks, clips per talk, sentences per clip)
_SETS = (
    (PRETRAIN, 0, 4, 1, 15),
    (PRETRAIN, 4, 8, 6, 1),
    ("train", 0, 12, 4, 1),
    ("val", 12, 2, 4, 1),
    ("test", 14, 4, 4, 1),
    (UNLABELLED, 18, 4, 4, 1),
)


class DemoLayout(NamedTuple):
    """How a corpus names its folders, and whether it has files that list each set."""

    folders: Mapping[str, str]  # by set
    talk: str  # format string for a talk's folder name
    has_lists: bool


LRS2 = DemoLayout(
    {PRETRAIN: "mvlrs_v1/pretrain"} | dict.fromkeys(("train", "val", "test"), "mvlrs_v1/main"),
    "55{:017}",
    has_lists=True,
)
LRS3 = DemoLayout(
    {PRETRAIN: PRETRAIN, "train": "trainval", "val": "trainval", "test": "test"},
    "demoTalk{:03}",
    has_lists=False,
)


def plan(layout: DemoLayout) -> tuple[list[ClipPlan], dict[str, str]]:
    """Return the clips to render, and the contents of the text files by path."""
    random, clip_plans = Random(0), []
    texts: dict[str, str] = {}
    for subset, first, talks, clips, sentences in _SETS:
        for talk in range(first, first + talks):
            for number in range(1, clips + 1):
                name = f"{layout.talk.format(talk)}/{number:05}"
                path = f"{layout.folders.get(subset, subset)}/{name}"
                speaker = CAST[talk % len(CAST)]  # the talks cycle through the synthetic speakers
                clip_plans.append(clip_plan := _plan_clip(speaker, path, sentences, random))
                if subset == UNLABELLED:
                    continue
                texts[f"{path}.txt"] = _transcript(clip_plan, timed=subset == PRETRAIN)
                if layout.has_lists:
                    # LRS2's test list has a second column, with tags such as NF.
                    line = name + " NF" * (subset == "test") + "\n"
                    texts[f"{subset}.txt"] = texts.get(f"{subset}.txt", "") + line
    return clip_plans, texts


def _plan_clip(speaker: Speaker, path: str, sentences: int, random: Random) -> ClipPlan:
    phones, words = [Phone(SILENCE, 0, random.uniform(0.08, 0.16))], []

    def pause(seconds: float) -> None:
        phones.append(Phone(SILENCE, phones[-1].end, phones[-1].end + seconds))

    for sentence in range(sentences):
        if sentence:
            pause(random.uniform(0.2, 0.5))
            if random.random() < 0.2:
                words.append(TimedWord(_LAUGHTER, phones[-1].start, phones[-1].end))
        tempo = random.uniform(0.9, 1.08)
        for slot in _SLOTS[: random.choice((1, 2, 3, 3, 3, 4, 4, 4))]:
            word, start = random.choice(list(slot)), phones[-1].end
            for phoneme in map(PHONEMES.__getitem__, slot[word].split()):
                seconds = phoneme.seconds * tempo * random.uniform(0.88, 1.12)
                phones.append(Phone(phoneme, phones[-1].end, phones[-1].end + seconds))
            words.append(TimedWord(word, start, phones[-1].end))
    frames = math.ceil((phones[-1].end + 0.1) * FPS)
    pause(frames / FPS - phones[-1].end)
    return ClipPlan(speaker, path, random.getrandbits(32), frames, tuple(words), tuple(phones))


def _transcript(clip_plan: ClipPlan, timed: bool) -> str:
    text = f"Text:  {' '.join(each.word for each in clip_plan.words)}\nConf:  4\n"
    rows = "".join(f"{word} {start:.2f} {end:.2f} 9.0\n" for word, start, end in clip_plan.words)
    return f"{text}\n{HEADER}\n{rows}" if timed else text
