"""Where the stages keep their results under `--out`, and what a decoded test set says of itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from avsr.data.manifest import Manifest
from avsr.data.streams import View
from avsr.face.spec import CropSpec
from avsr.files import read_text
from avsr.stages import locked, stamp_of


class Decoding(BaseModel):
    """`decoding.json`, beside the hypotheses (`text`, `ctm`) and unreadable clips (`failed`)."""

    split: str
    protocol: str
    streams: View
    snr: float | None  # None is clean
    condition: str  # "clean", "babble", "white", or the name of a folder of noise
    search: str  # "grammar", "greedy", ...
    default_search: bool
    crop: CropSpec
    model_stamp: str | None
    data_stamp: str | None


@dataclass(frozen=True)
class Layout:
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

    def crops(self, spec: CropSpec) -> Path:
        """Holds `mouth.scp`, `found.scp`, `failed` and `contact_sheet.png`."""
        return self.out / "dump" / f"crops_{spec.key}"

    def features(self, split: str) -> Path:
        return self.out / "dump" / "features" / split

    @contextmanager
    def held(self) -> Iterator["Layout"]:
        """Keep other runs out of a prepared folder."""
        Manifest.read(self.data)
        with locked(self.out):
            yield self

    def experiment(self, tag: str) -> Path:
        return self.out / "exp" / tag

    def model(self, tag: str, split: str) -> Path:
        """The saved model, with `history.json`: a list with one dict of figures an epoch."""
        return self.experiment(tag) / split / "model"

    def decodings(self, tag: str) -> dict[Path, Decoding]:
        """The decoded test sets that come from the present model and data."""
        found = {
            path.parent: Decoding.model_validate_json(read_text(path))
            for path in sorted(self.experiment(tag).glob("*/decode/[!.]*/decoding.json"))
        }
        return {
            folder: decoding
            for folder, decoding in found.items()
            if decoding.model_stamp == stamp_of(self.model(tag, decoding.split))
            and decoding.data_stamp == stamp_of(self.data)
        }
