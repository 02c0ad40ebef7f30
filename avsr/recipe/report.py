"""Stage 5: scoring the decoded test sets into `results.json`, `RESULTS.md` and `report.html`."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

import avsr.score
from avsr.config import read_yaml
from avsr.console import log
from avsr.data.manifest import Manifest
from avsr.data.streams import VIEWS
from avsr.files import read_text, write_text
from avsr.io.cache import file_state, fingerprint, stored_fingerprint
from avsr.io.outputs import set_aside
from avsr.recipe.layout import DEV, Decoding, Layout
from avsr.recipe.pretrained import is_pretrained, provenance
from avsr.recipe.scoring import DecodedSet
from avsr.score import results, summary, tables
from avsr.score.results import Result, RowKey, SentenceResult, WordResult

_OUTPUTS = ("results.json", "RESULTS.md", "report.html")
_STAMP = ".report"  # this file holds a hash of the last report's inputs and outputs
_RESULTS = TypeAdapter(list[Result])
# Training chooses the model's checkpoint on the dev set, so scores on that set are optimistic.
_DEV_NOTE = "The weights were chosen on these clips: use them to tune, not to report."


def report(out: Path, tags: list[str]) -> str:
    """Update the files of each experiment named in `tags`, and return the tables for the screen."""
    layout = Layout(out)
    manifest = Manifest.read(layout.data)
    experiments = {tag: _Report(layout, manifest, tag) for tag in tags}
    rows = {tag: experiment.update() for tag, experiment in experiments.items()}
    return tables.screen(summary.summary_tables(manifest, rows, brief=True))


class _Report:
    """The report files of one experiment."""

    def __init__(self, layout: Layout, manifest: Manifest, tag: str) -> None:
        self.layout, self.manifest, self.tag = layout, manifest, tag
        self.folder = layout.experiment(tag)
        self.decodings = layout.decodings(tag)
        # The results of `_incomplete_clips`, cached by test set and mouth-cropping settings.
        self._incomplete: dict[object, dict[str, np.ndarray]] = {}

    def update(self) -> list[Result]:
        """Write the files again if their inputs have changed, and return the result rows."""
        inputs, stamp = self._inputs(), self.folder / _STAMP
        outputs = [self.folder / name for name in _OUTPUTS]
        if not stamp.is_file() or read_text(stamp) != fingerprint(inputs, _digests(outputs)):
            _keep_edited(outputs, stamp)
            self._write()
            write_text(stamp, fingerprint(inputs, _digests(outputs)))
            stamp.touch()
        return _RESULTS.validate_json(read_text(self.folder / "results.json"))

    def _inputs(self) -> list[object]:
        """What the report depends on. This includes the scoring code, which upgrades change."""
        code = Path(avsr.score.__file__).parent
        files = sorted([*code.glob("*.py"), *code.glob("templates/*")])
        files.append(self.layout.data / "corpus.json")
        files += [self._history_file(split.name) for split in self.manifest.splits]
        crops = []
        for folder, decoding in self.decodings.items():
            files += self._decoded(folder).files
            index = self._cropped(decoding).crops(decoding.crop) / "mouth.scp"
            crops.append((stored_fingerprint(index.parent), file_state(index)))
        return [self.tag, _digests(dict.fromkeys(files)), crops]

    def _write(self) -> None:
        scored, counts, folders = [], {}, {}
        comparability = cache(self._comparability)
        for folder, decoding in self.decodings.items():
            decoded = self._decoded(folder)
            result = self._score(decoded, *comparability(decoding.split, decoding.protocol == DEV))
            scored.append(result)
            counts[result.key] = decoded.rate_counts(decoded.rows)
            folders[result.key] = folder
        protocols = [name for split in self.manifest.splits for name in split.protocols]
        rows = results.sort_rows(results.add_derived_rows(scored, counts), [*protocols, DEV])
        write_text(self.folder / "results.json", results.to_json(rows))
        title = f"{self.tag} on {tables.corpus_name(self.manifest)}"
        shown = summary.summary_tables(self.manifest, {self.tag: rows})
        shown += summary.missing_face_tables(self.manifest, rows)
        shown += summary.speaker_tables(self.manifest, rows)
        write_text(self.folder / "RESULTS.md", tables.markdown(title, shown))
        write_text(self.folder / "report.html", self._page(folders, rows))

    def _score(self, decoded: DecodedSet, comparable: bool, note: str) -> Result:
        decoding, manifest = decoded.decoding, self.manifest
        named = {"protocol", "streams", "snr", "condition", "damage", "search", "default_search"}
        row: dict[str, Any] = decoding.model_dump(include=named) | {
            "corpus": manifest.corpus,
            "model": self.layout.model(self.tag, decoding.split)
            .relative_to(self.folder)
            .as_posix(),
            "synthetic": manifest.synthetic,
            "unspaced": manifest.unspaced,
            "comparable": comparable,
            "note": note,
            "by_speaker": {name: decoded.scores(own) for name, own in decoded.speakers.items()},
        }
        if "video" in VIEWS[decoding.streams]:
            row["missing_face"] = decoded.missing_face(self._incomplete_clips(decoded))
        kind = WordResult if manifest.task == "words" else SentenceResult
        return kind(**vars(decoded.scores(decoded.rows)), **row)

    def _incomplete_clips(self, decoded: DecodedSet) -> dict[str, np.ndarray]:
        """For each test clip that has frames without a face, which of its frames have one."""
        if (key := (decoded.test_set, decoded.decoding.crop)) not in self._incomplete:
            found = self._archive(decoded.decoding, "found")
            clips = ((name, found[name]) for name in decoded.transcripts.ids if name in found)
            self._incomplete[key] = {name: frames for name, frames in clips if not frames.all()}
        return self._incomplete[key]

    def _archive(self, decoding: Decoding, name: str) -> Mapping[str, np.ndarray]:
        """The arrays that stage 1 (mouth cropping) wrote, by utterance id; empty if it has not run.

        `name` is "mouth" for the crops, or "found" for whether each frame has a face.
        """
        from avsr.recipe.roi import mouth_crops

        return mouth_crops(self._cropped(decoding), decoding.crop, name)

    def _comparability(self, split_name: str, on_dev: bool) -> tuple[bool, str]:
        """Whether a test set's figures can be compared with published ones, and a note on why."""
        split = next(each for each in self.manifest.splits if each.name == split_name)
        comparable = split.comparable and not (self.manifest.synthetic or on_dev)
        note, record = _DEV_NOTE if on_dev else split.note, self.folder / "config.yaml"
        if record.is_file() and read_yaml(record)["train"].get("words"):
            comparable, note = False, f"{note} Trained on only some of the words."
        if is_pretrained(model := self.layout.model(self.tag, split.name)):
            # The user supplied this model with `--model`, so it may have had other training data.
            same_data, origin = provenance(self.layout, model, split.name)
            comparable, note = comparable and same_data, f"{note} {origin}"
        return comparable, note

    def _page(self, folders: dict[RowKey, Path], rows: list[Result]) -> str:
        from avsr.score.page import DecodedClips, page

        analysed = []
        noisy = results.in_loudest_noise(rows) if self.manifest.task == "sentences" else []
        for result in results.headline(rows) + noisy:
            decoded = self._decoded(folders[result.key.decoded_as(result.streams)])
            crops = self._archive(decoded.decoding, "mouth")
            analysed.append(DecodedClips(result, decoded.transcripts, decoded.failed, crops))
        histories = {
            split.name: json.loads(read_text(path))
            for split in self.manifest.splits
            if (path := self._history_file(split.name)).is_file()
        }
        return page(self.tag, self.manifest, rows, analysed, histories)

    def _decoded(self, folder: Path) -> DecodedSet:
        return DecodedSet.of(self.layout, self.manifest, folder, self.decodings[folder])

    def _history_file(self, split: str) -> Path:
        return self.layout.model(self.tag, split) / "history.json"

    def _cropped(self, decoding: Decoding) -> Layout:
        """The folder layout that has this decoding's mouth crops.

        A run with `--model` may have cropped only the dev and test sets, into `layout.held_out`.
        """
        layouts = self.layout, self.layout.held_out
        return next((x for x in layouts if stored_fingerprint(x.crops(decoding.crop))), self.layout)


def _digests(files: Iterable[Path]) -> list[str | None]:
    return [hashlib.sha256(f.read_bytes()).hexdigest() if f.is_file() else None for f in files]


def _keep_edited(outputs: Iterable[Path], stamp: Path) -> None:
    """Keep, under a dated name, each output that was written after `stamp` or without one."""
    written = stamp.stat().st_mtime_ns if stamp.exists() else 0
    for path in outputs:
        if path.exists() and path.stat().st_mtime_ns > written:
            log.warning("%s: was edited, and is kept as %s", path, set_aside(path))
