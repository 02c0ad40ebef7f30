"""The paths of a recipe's results under `--out`, and the description of a decoded test set.

A split is one train/dev/test division of the corpus, with its own model. A protocol names one of
its test sets, such as `unseen` speakers. A tag names an experiment's folder in `exp/`.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from avsr.data.manifest import Manifest, protocol_directory
from avsr.data.streams import View
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.files import read_text
from avsr.io.cache import stored_fingerprint
from avsr.io.locks import locked
from avsr.slurm.queue import wait_for_earlier_jobs

DEV = "dev"  # used in place of a protocol when the dev set is decoded


class Decoding(BaseModel):
    """How one test set was decoded. It is stored as `decoding.json` beside the hypotheses."""

    split: str
    protocol: str
    streams: View  # the model's input: "v" (video), "a" (audio) or "av"
    snr: float | None  # None is clean
    condition: str  # such as "clean", "babble", a folder's name, "covered" or "babble+covered"
    search: str  # "grammar", "greedy", ...
    default_search: bool
    crop: CropSpec
    model_stamp: str | None  # hashes that identify the model and the data, to detect stale results
    data_stamp: str | None
    damage: str | None = None  # a corruption other than noise, such as a "covered" mouth
    seed: int | None = None  # of the noise and the damage
    noise_source: str | None = None  # a digest of the clips or files that the noise is made from

    @property
    def ranks_words(self) -> bool:
        """Whether the `nbest` file holds a word classifier's top words for each clip."""
        return self.search.partition(" ")[0] == "classifier"


@dataclass(frozen=True)
class Layout:
    """The folders `data/` (Kaldi data directories), `dump/` (extracted inputs) and `exp/`."""

    out: Path

    @property
    def data(self) -> Path:
        return self.out / "data"

    @property
    def audio(self) -> Path:
        return self.out / "dump" / "audio"

    @property
    def landmarks(self) -> Path:
        return self.out / "dump" / "landmarks"

    @property
    def timings(self) -> Path:
        return self.out / "dump" / "timings"

    @property
    def held_out(self) -> "Layout":
        """Folders for extracting only the dev and test sets, to score a pretrained `--model`."""
        return Layout(self.out / "dump" / "held_out")

    def crops(self, spec: CropSpec) -> Path:
        """The folder with `mouth.scp`, `found.scp`, `failed` and `contact_sheet.png`."""
        return self.out / "dump" / f"crops_{spec.key}"

    def features(self, split: str) -> Path:
        return self.out / "dump" / "features" / split

    def test_set(self, split: str, protocol: str) -> Path:
        """The data directory that is decoded and scored."""
        if protocol == DEV:
            return self.data / split / "dev"
        return protocol_directory(self.data, split, protocol)

    def check_paths(self, corpus: Path | None, must_exist: bool) -> None:
        """Refuse a missing corpus, and an `out` where data preparation could overwrite it."""
        out = self.out
        if out.exists() and not out.is_dir():
            raise UserError(f"{out}: not a folder; choose another --out")
        if corpus is None or corpus.is_file():
            return
        if must_exist and not corpus.is_dir():
            raise UserError(
                f"{corpus}: no such folder; give --corpus the folder of the unpacked corpus"
            )
        # Check the path both as written and resolved, since a speaker's folder may be a symlink.
        named = Path(os.path.abspath(out))  # noqa: PTH100
        if corpus.resolve() in (x.resolve() for x in (*named.parents, out, *out.resolve().parents)):
            raise UserError(
                f"{out}: lies in the corpus folder {corpus}; choose an --out outside it"
            )
        if corpus.resolve().is_relative_to(self.data.resolve()):
            raise UserError(
                f"{corpus}: lies in data/, which stage 0 replaces; choose another --out"
            )

    @contextmanager
    def lock(self) -> Iterator["Layout"]:
        """Lock the folder against other runs. Its `data/` must have been prepared."""
        Manifest.read(self.data)
        with locked(self.out):
            wait_for_earlier_jobs(self.out)
            yield self

    def experiment(self, tag: str) -> Path:
        return self.out / "exp" / tag

    def model(self, tag: str, split: str) -> Path:
        """The folder of the model that the experiment `tag` trained on `split`."""
        return self.experiment(tag) / split / "model"

    def decodings(self, tag: str) -> dict[Path, Decoding]:
        """The decoded test sets, by folder, without those of an earlier model or data."""
        found = {
            path.parent: Decoding.model_validate_json(read_text(path))
            for path in sorted(self.experiment(tag).glob("*/decode/[!.]*/decoding.json"))
            if stored_fingerprint(path.parent)  # skips folders that hold only the user's files
        }
        current = {
            folder: decoding
            for folder, decoding in found.items()
            if decoding.model_stamp == stored_fingerprint(self.model(tag, decoding.split))
            and decoding.data_stamp == stored_fingerprint(self.data)
        }
        if not current:
            raise UserError(
                f"{self.experiment(tag)}: nothing is decoded with the present model and data; "
                "run stage 4 (avsr decode) first"
            )
        return current
