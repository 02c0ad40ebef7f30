"""Reading LRS2 or LRS3 as preprocessed by Auto-AVSR: mouth crops, with long clips already cut.

labels/lrs3_train_transcript_lengths_seg16s.csv    dataset,path,frames,token ids
lrs3/lrs3_video_seg16s/<part>/<talk>/<number>.mp4  and .wav, unless the sound is in the video
lrs3/lrs3_text_seg16s/<part>/<talk>/<number>.txt   the words alone

<part> is a folder of the original corpus, such as pretrain or test. <talk> is the source recording.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from avsr.console import log
from avsr.corpora.lrs.reader import PRETRAIN, clip_id
from avsr.corpora.lrs.transcripts import spoken_words
from avsr.data.directory import Utterance
from avsr.data.manifest import segment_id
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.files import read_text
from avsr.io.folders import warn_of
from avsr.text.tokenizer import TokenConfig, Tokenizer

_LIST = re.compile(r"[^_]+_(train|val|test)_transcript_lengths_seg(\d+)s(\.\d+\.\d+)?\.csv")
_ROW = re.compile(r"([^,]+),((?:[^,]+/)?([^,/]+)/([^,/]+)/([^,/]+)\.mp4),\d+,([\d ]*)", re.ASCII)
_BARE_MARKS = frozenset({"LG", "NS"})  # {LG} (laughter) and {NS} (noise), without their braces


class PreparedCopy:
    """LRS2 or LRS3 after Auto-AVSR's preprocessing."""

    def __init__(self, root: Path, dataset: str) -> None:
        self.root, self.dataset = root, dataset

    @classmethod
    def at(cls, folder: Path, dataset: str) -> "PreparedCopy | None":
        """Return the preprocessed corpus that has `folder` as its root or a sub-folder, or None."""
        crops = f"{dataset}_video_seg*s"
        if folder.match(crops):
            return cls(folder.parent.parent, dataset)
        if folder.name == "labels" or any(folder.glob(crops)):
            return cls(folder.parent, dataset)
        found = any(folder.glob(f"{dataset}/{crops}")) or any(folder.glob(f"labels/{dataset}_*csv"))
        return cls(folder, dataset) if found else None

    def read(self) -> list[Utterance]:
        """Return the listed utterances, and warn of those that cannot be used."""
        utterances: dict[Path, Utterance] = {}
        left_out = defaultdict(list)
        for subset, place, row in self._rows():
            dataset, path, part, talk, name, ids = row.groups()
            video = self.root / dataset / path
            if dataset != self.dataset:
                left_out[f"they are not of {self.dataset}"].append(place)
            elif not video.is_file():
                left_out["their video is missing"].append(str(video))
            elif not (text := self._text(path, ids, place)):
                left_out["they have no words"].append(place)
            elif video not in utterances:  # a clip that two lists name stays in the first
                number, joint, piece = name.partition("_")
                key = clip_id(talk, _true_subset(subset, part), number)
                key = segment_id(key, int(piece) + 1) if piece.isdecimal() else key + joint + piece
                sound = video.with_suffix(".wav")
                audio = sound if sound.is_file() else None
                utterances[video] = Utterance(key, talk, text, video, audio=audio, cropped=True)
        for cause, cases in left_out.items():
            warn_of(f"listed clips left out, since {cause}", cases)
        return list(utterances.values())

    def _rows(self) -> Iterator[tuple[str, str, re.Match[str]]]:
        for subset, path in self._lists():
            log.info("Auto-AVSR's prepared crops, as listed in %s", path)
            for number, line in enumerate(read_text(path).split("\n"), 1):
                if row := _ROW.fullmatch(line.strip()):
                    yield subset, f"{path}:{number}", row
                elif line.strip():
                    raise UserError(
                        f"{path}:{number}: expected 'dataset,part/talk/clip.mp4,frames,token ids'; "
                        "correct or remove the line"
                    )

    def _lists(self) -> list[tuple[str, Path]]:
        """Each set's label CSV with the smallest `seg<N>s`, or its shards if it was not merged."""
        found: dict[str, dict[tuple[int, bool], list[Path]]] = {"test": {}, "val": {}, "train": {}}
        for path in sorted(self.root.glob(f"labels/{self.dataset}_*.csv")):
            if name := _LIST.fullmatch(path.name):
                found[name[1]].setdefault((int(name[2]), bool(name[3])), []).append(path)
        if not found["test"]:
            raise UserError(
                f"{self.root / 'labels'}: has no {self.dataset}_test_transcript_lengths_seg16s.csv;"
                " put Auto-AVSR's label lists there, under their own names"
            )
        return [(subset, path) for subset, own in found.items() if own for path in own[min(own)]]

    def _text(self, path: str, ids: str, place: str) -> str:
        name = path.replace("_video_seg", "_text_seg", 1).removesuffix("mp4") + "txt"
        file = self.root / self.dataset / name
        if "_text_seg" in name and file.is_file():
            text = read_text(file)
        else:
            try:
                text = self._tokenizer.decode([int(each) for each in ids.split()])
            except IndexError:
                raise UserError(
                    f"{place}: has a token id that the list of units lacks; "
                    "use the list that these labels were made with"
                ) from None
        return " ".join(word for word in spoken_words(text) if word not in _BARE_MARKS)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        files = [*self.root.glob("labels/*units.txt"), *self.root.glob("*units.txt")]
        if len({read_text(file) for file in files}) != 1:
            raise UserError(
                f"{self.root / 'labels'}: some clips have token ids and no text file; put there "
                "the one list that spells them, Auto-AVSR's spm/unigram/unigram5000_units.txt"
            )
        units = read_table(files[0])
        if list(units.values()) != [str(number + 1) for number in range(len(units))]:
            raise UserError(
                f"{files[0]}: expected a unit and its id on each line, from '<unk> 1' on; "
                "give the unchanged list"
            )
        return Tokenizer(TokenConfig(kind="sentencepiece"), ["<blank>", *units])


def _true_subset(listed: str, part: str) -> str:
    """Return a clip's set. Its folder overrides its list, to keep test clips out of training."""
    if part == "test" or (part == PRETRAIN and listed == "train"):
        return part
    return listed
