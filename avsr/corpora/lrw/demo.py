"""A synthetic demo corpus of a few words, in the folder layout of LRW or LRW-AR."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from avsr.clock import FPS
from avsr.corpora.demo.phonemes import PHONEMES, SILENCE
from avsr.corpora.demo.script import CAST, ClipPlan, Phone
from avsr.corpora.lrw.reader import LRW_AR_FRAMES, LRW_FRAMES
from avsr.data.directory import TimedWord

_CLIPS = {"train": 16, "val": 4, "test": 4}  # of each word


@dataclass(frozen=True)
class Demo:
    """A demo's words with their phonemes, its clip length, and its file names."""

    lexicon: Mapping[str, str]
    frames: int
    pattern: str  # of a clip's path, without the extension

    def takes(self) -> list[ClipPlan]:
        """Return a plan of each clip. As in LRW, train, val and test share speakers."""
        random = Random(0)
        return [
            self._take(self.pattern.format(word=word, part=part, number=n), word, n, random)
            for word in self.lexicon
            for part, count in _CLIPS.items()
            for n in range(1, count + 1)
        ]

    def _take(self, clip: str, word: str, number: int, random: Random) -> ClipPlan:
        phonemes = [PHONEMES[name] for name in self.lexicon[word].split()]
        tempo, length = random.uniform(1.1, 1.4), self.frames / FPS
        durations = [each.seconds * tempo * random.uniform(0.88, 1.12) for each in phonemes]
        start = (length - sum(durations)) / 2
        phones = [Phone(SILENCE, 0, start)]
        for phoneme, seconds in zip(phonemes, durations, strict=True):
            phones.append(Phone(phoneme, phones[-1].end, phones[-1].end + seconds))
        timed_word = TimedWord(word, start, phones[-1].end)
        phones.append(Phone(SILENCE, timed_word.end, length))
        speaker = CAST[number % len(CAST)]
        return ClipPlan(
            speaker, clip, random.getrandbits(32), self.frames, (timed_word,), tuple(phones)
        )


ENGLISH = Demo(
    {
        "ABOUT": "ah b aa uw t",
        "BILLION": "b ih l y ah n",
        "CHANGE": "ch ey n jh",
        "FAMILY": "f ae m l iy",
        "MONEY": "m ah n iy",
        "PEOPLE": "p iy p ah l",
        "THREE": "th r iy",
        "WATER": "w ao t ah",
    },
    LRW_FRAMES,
    "lipread_mp4/{word}/{part}/{word}_{number:05}",
)
# Said with the nearest of the demo's English phonemes.
ARABIC = Demo(
    {
        "اليوم": "ae l y ao m",
        "الأمن": "ae l ae m n",
        "دولة": "d aa w l ah",
        "رئيس": "r aa iy s",
        "سوريا": "s uw r y aa",
        "كبير": "k ae b iy r",
        "مجلس": "m ae jh l ih s",
        "مليون": "m ih l y uw n",
    },
    LRW_AR_FRAMES,
    "{part}/{word}/{number:08}_{word}",
)
