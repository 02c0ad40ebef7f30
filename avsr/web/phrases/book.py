"""The user's phrases and their takes, and the vocabulary that is trained from them.

The folder holds `phrases.json`, the vocabulary, and its private folder with the takes. The
vocabulary is an ordinary one, which `avsr transcribe --model` can use too.
"""

import hashlib
import json
import threading
import time
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from avsr.errors import AvsrError, UserError, one_line
from avsr.files import read_text, remove, write_text
from avsr.io.outputs import replacing_folder
from avsr.personalise.enrolment.report import REPORT, Enrolment
from avsr.personalise.enrolment.stored_takes import (
    TakeList,
    delete_takes,
    save_takes,
    unlisted_takes,
)
from avsr.personalise.enrolment.takes import Take
from avsr.personalise.enrolment.vocabulary_training import train_vocabulary
from avsr.recognizers.enrolled.config import is_enrolled
from avsr.recognizers.enrolled.features import FeatureExtractor
from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer
from avsr.transcribe.labels import on_one_line

_TAKES, _TAKES_IF_ALIKE = 5, 8  # that the page asks for
_MOST_PHRASES, _LONGEST_PHRASE, _MOST_TAKES = 200, 300, 30


class PhraseBook:
    """Every change is on disk when its method returns. Training then follows on a thread."""

    def __init__(self, folder: Path) -> None:
        self._list, self._vocabulary = folder / "phrases.json", folder / "vocabulary"
        self._phrases: list[str] = json.loads(read_text(self._list)) if self._list.exists() else []
        stored = sorted(unlisted_takes(self._vocabulary, set()), key=lambda each: each.name)
        self._takes = {each.digest: each for each in stored}
        self._phrases += sorted({each.phrase for each in stored} - set(self._phrases))
        self._lock, self._is_training, self._problem = threading.RLock(), False, ""
        self.recognizer: EnrolledRecognizer | None = None
        self._learnt: set[str] = set()  # the digests of the takes that `recognizer` comes from
        self._alike: list[tuple[str, str]] = []
        if is_enrolled(self._vocabulary):
            self.recognizer = EnrolledRecognizer.load(self._vocabulary)
            self._learnt = set(TakeList.read(self._vocabulary).learnt)
            self._alike = json.loads(read_text(self._vocabulary / REPORT))["alike"]

    def summary(self) -> dict[str, Any]:
        with self._lock:
            alike = [pair for pair in self._alike if {*pair} <= set(self._phrases)]
            phrases = []
            for text in self._phrases:
                others = [x for pair in alike if text in pair for x in pair if x != text]
                takes = [digest for digest, each in self._takes.items() if each.phrase == text]
                wanted = _TAKES_IF_ALIKE if others else _TAKES
                phrases.append({"text": text, "takes": takes, "wanted": wanted, "alike": others})
            ready, training = self.recognizer is not None, self._is_training
            return {
                "phrases": phrases,
                "ready": ready,
                "training": training,
                "problem": self._problem,
            }

    def has(self, phrase: str) -> bool:
        return phrase in self._phrases

    def crops(self, digest: str) -> np.ndarray | None:
        return take.crops if (take := self._takes.get(digest)) else None

    def add_phrases(self, lines: Iterable[str]) -> None:
        texts = (" ".join(unicodedata.normalize("NFC", on_one_line(x)).split()) for x in lines)
        with self._lock:
            phrases = list(dict.fromkeys([*self._phrases, *filter(None, texts)]))
            if len(phrases) > _MOST_PHRASES or any(len(x) > _LONGEST_PHRASE for x in phrases):
                raise UserError(
                    f"There can be {_MOST_PHRASES} phrases, each of up to {_LONGEST_PHRASE} "
                    "characters; give fewer or shorter ones."
                )
            self._save_phrases(phrases)

    def remove_phrase(self, phrase: str) -> None:
        with self._lock:
            self.remove_takes([x for x, each in self._takes.items() if each.phrase == phrase])
            self._save_phrases([each for each in self._phrases if each != phrase])

    def add_take(self, phrase: str, crops: np.ndarray) -> str:
        """Store a take and return its digest. A phrase with many takes is not given more."""
        digest = hashlib.sha256(crops.tobytes()).hexdigest()
        with self._lock:
            if not self.has(phrase):
                raise UserError(f"'{phrase}' is not one of the phrases; reload the page.")
            if sum(each.phrase == phrase for each in self._takes.values()) < _MOST_TAKES:
                take = Take(phrase, f"{phrase}/{time.time():.3f}", digest, crops)
                save_takes([take], self._vocabulary)
                self._takes[digest] = take
        return digest

    def remove_takes(self, digests: Iterable[str]) -> None:
        with self._lock:
            delete_takes([x for x in digests if self._takes.pop(x, None)], self._vocabulary)

    def train(self) -> None:
        """Start to bring the vocabulary up to date, unless it is, or that has been started."""
        with self._lock:
            if not self._is_training and self._learnt != self._takes.keys():
                self._is_training = True
                threading.Thread(target=self._train_until_current, daemon=True).start()

    def _save_phrases(self, phrases: list[str]) -> None:
        write_text(self._list, json.dumps(phrases, ensure_ascii=False, indent=1))
        self._phrases = phrases

    def _train_until_current(self) -> None:
        try:
            while self._learnt != (takes := self._takes.copy()).keys():
                self._problem = ""
                self._train(list(takes.values()))
                self._learnt = set(takes)
        except (AvsrError, OSError) as error:
            self._problem = one_line(error)
        finally:
            self._is_training = False

    def _train(self, takes: list[Take]) -> None:
        if len({each.phrase for each in takes}) < 2:
            self.recognizer, self._alike = None, []
            remove(self._vocabulary)
            return
        trained = train_vocabulary(takes, FeatureExtractor(None, allow_plugins=False))
        report = Enrolment.of(trained)
        with replacing_folder(self._vocabulary) as draft:
            trained.recognizer.save(draft)
            TakeList(learnt=sorted(each.digest for each in takes)).write(draft)
            report.write(draft)
        self.recognizer, self._alike = trained.recognizer, report.alike
