"""Tuning a sentence model to a new speaker, from a minute or two of video."""

import json
import shutil
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from avsr.clock import FPS
from avsr.console import log
from avsr.corpora.tree import names_in
from avsr.data.directory import Utterance, write_directory
from avsr.data.example import ExampleStore
from avsr.data.table import read_table, write_table
from avsr.errors import UserError
from avsr.files import read_text, settle, write_text
from avsr.models.device import choose_device
from avsr.recognizers.config import LM_FOLDER, SavedConfig
from avsr.recognizers.enrolled.config import is_enrolled
from avsr.recognizers.saved import SavedModel
from avsr.stages import file_state, fingerprint, producing
from avsr.text.normalise import normalise
from avsr.text.scripts import language_code, lower_case
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import ExperimentConfig
from avsr.transcribe.readers.whisper import DEFAULT
from avsr.workflows.adaptation.clips import find_videos, read_clips, store_clips
from avsr.workflows.adaptation.tuning import Tuning, tuning_config
from avsr.workflows.dump import Dump
from avsr.workflows.layout import Layout
from avsr.workflows.pseudo_labels import NoLabelsError, PseudoLabelling

_REPORT = "adaptation.json"
_GRAMMAR_WHISPER = "openai/whisper-tiny"  # held to a grammar, larger ones are no better
_HELD_EVERY = 6
_FEWEST_TO_HOLD = 12  # clips


@dataclass(frozen=True)
class Adaptation:
    clips: int
    seconds: float
    model_labelled: int  # of those clips
    labelled_by: str | None
    held_out: int
    streams: str  # that the WERs are of
    wer_before: float | None
    wer_after: float | None

    def __str__(self) -> str:
        lines = [f"Adapted on {self.clips} clips, {self.seconds:.0f} s in all."]
        if self.model_labelled:
            lines.append(f"{self.model_labelled} were model-labelled by {self.labelled_by}.")
        if not self.held_out:
            return "\n".join([*lines, f"No WER: that needs {_FEWEST_TO_HOLD} clips."])
        against = ", against labels that may be a model's" if self.model_labelled else ""
        lines.append(
            f"WER ({self.streams}) on {self.held_out} held-out clips{against}: "
            f"{self.wer_before:.1f}% before, {self.wer_after:.1f}% after the first of two rounds. "
            "The second learnt from them too."
        )
        return "\n".join(lines)


def adapt(
    model: Path,
    clips: Path,
    out: Path,
    teacher: str | None = None,
    language: str = "en",
    overrides: Sequence[str] = (),
    gpus: int | None = None,
    allow_plugins: bool = False,
) -> Adaptation:
    language = language_code(language)
    _check(model, clips, out, teacher)
    videos, saved = find_videos(clips), SavedModel.load(model, allow_plugins)
    saved.network(model)
    hears = "a" in saved.config.streams and not teacher
    teacher = teacher or (str(model) if hears else _GRAMMAR_WHISPER if saved.grammar else DEFAULT)
    labels: dict[str, object] = {"teacher": teacher, "streams": "a", "language": language}
    tuning_config(saved, labels, 1, overrides)  # a mistyped key is refused before the slow work
    stamp = fingerprint([file_state(x) for x in (model / "model.safetensors", *videos)], overrides)
    with producing(out.resolve(), stamp) as draft, TemporaryDirectory(dir=draft) as scratch:
        layout = Layout(Path(scratch))
        found = store_clips(read_clips(videos, saved.config), saved.config, layout)
        if not found:
            raise UserError(f"{clips}: no clip shows a face that speaks; check that they play")
        store = Dump.of(layout, saved.config.crop, saved.config.model.frontends).store
        heard = _heard(found, layout, saved, tuning_config(saved, labels, 1, overrides), gpus)
        worded = sorted([x for x in found if x.text] + heard, key=lambda each: each.id)
        usable = _writable(worded, saved.tokenizer, language, store)
        if not usable:
            raise UserError(
                f"{clips}: no clip has words that {model} can learn; put each clip's words in a "
                ".txt beside it, or record the sound too"
            )
        config = tuning_config(saved, labels, len(usable), overrides)
        tuning = Tuning.of(saved, config, store, choose_device(gpus))
        if not tuning.views:
            raise UserError(f"{clips}: has no sound, and {model} cannot read without it")
        held = usable[_HELD_EVERY // 2 :: _HELD_EVERY] if len(usable) >= _FEWEST_TO_HOLD else []
        before = tuning.wer(held) if held else None
        tuning.round([each for each in usable if each not in held], layout.out / "first")
        after = tuning.wer(held) if held else None
        tuning.round(usable, layout.out / "second")
        if before is not None and after is not None and after > before:
            log.warning("%s: read the held-out clips worse than %s; check the labels", out, model)
        guessed = {each.id for each in heard} & {each.id for each in usable}
        seconds = sum(store.frames[each.id] for each in usable) / FPS
        report = Adaptation(
            *(len(usable), seconds, len(guessed), teacher if guessed else None),
            *(len(held), tuning.views[0], before, after),
        )
        _save(tuning.saved, model, draft, usable)
        labelled = [
            {"video": x.video.name, "text": x.text, "model_labelled": x.id in guessed}
            for x in usable
        ]
        files = sorted(names_in(draft) - {Path(scratch).name})
        written = asdict(report) | {"labels": labelled, "files": files}
        text = json.dumps(written, indent=1, ensure_ascii=False)
        write_text(draft / _REPORT, text.encode(errors="replace").decode() + "\n")
    return report


def _check(model: Path, clips: Path, out: Path, teacher: str | None) -> None:
    if is_enrolled(model) or "classifier" in SavedConfig.read(model).readers:
        raise UserError(f"{model}: reads words or phrases, not sentences; use avsr enrol")
    if SavedConfig.read(model).streams == ["a"]:
        raise UserError(f"{model}: reads only sound; give a model that reads lips")
    for source in (model.resolve(), clips.resolve(), Path(teacher or model).resolve()):
        if out.resolve().is_relative_to(source) or source.is_relative_to(out.resolve()):
            raise UserError(
                f"{out}: overlaps {source}, which is never changed; choose another --out"
            )
    settle(out.resolve())
    held = names_in(out) if out.is_dir() else {out.name} if out.exists() else set()
    if others := held - _made_in(out):
        raise UserError(
            f"{out}: holds {min(others)}, which avsr adapt did not make; move that away, or "
            "choose another --out"
        )


def _made_in(out: Path) -> set[str]:
    """The files of an earlier adaptation, which alone may be replaced."""
    try:
        return {*json.loads(read_text(out / _REPORT))["files"], _REPORT, ".fingerprint"}
    except (UserError, ValueError, KeyError):
        return set()


def _heard(
    clips: list[Utterance],
    layout: Layout,
    saved: SavedModel,
    config: ExperimentConfig,
    gpus: int | None,
) -> list[Utterance]:
    """The clips without a transcript that the teacher is sure of, with its words."""
    silent, bare = read_table(layout.audio / "failed"), [x for x in clips if not x.text]
    for video in dict.fromkeys(each.video for each in bare if each.id in silent):
        log.warning("%s: has no sound and no .txt of its words beside it (left out)", video)
    if not (bare := [each for each in bare if each.id not in silent]):
        return []
    write_directory(layout.data / "unlabelled", bare)
    write_directory(layout.data / "train", [each for each in clips if each.text])
    assert config.train.pseudo_labels
    teacher = Path(config.train.pseudo_labels.teacher)
    labelling = PseudoLabelling(layout, config, teacher, None, saved.grammar, gpus)
    try:
        return labelling.run(layout.data / "unlabelled", layout.data / "labelled")
    except NoLabelsError:
        if not any(each.text for each in clips):
            raise
        log.warning(
            "%s: is sure of none of the %d clips without a .txt (left out)", teacher, len(bare)
        )
        return []


def _writable(
    clips: list[Utterance], tokenizer: Tokenizer, language: str, store: ExampleStore
) -> list[Utterance]:
    """Each clip's text in a form that the model can write, or no clip."""
    kept = []
    for clip in clips:
        plain = normalise(clip.text, language)
        # A model that can write accents and variant letters was trained on text that has them.
        lower = lower_case(unicodedata.normalize("NFC", clip.text), language)
        marked = plain if language == "en" else normalise(lower, "")
        forms = (marked, plain, plain.upper(), clip.text)
        text = next((x for x in forms if x and all(map(tokenizer.spell, x.split()))), None)
        if not text:
            word = next((x for x in plain.split() if not tokenizer.spell(x)), clip.text)
            log.warning("%s: the model cannot write '%s' (left out)", clip.video, word)
        elif len(tokenizer.encode(text)) > store.frames[clip.id]:
            log.warning("%s: its transcript is too long for it; check it (left out)", clip.video)
        else:
            kept.append(replace(clip, text=text))
    return kept


def _save(tuned: SavedModel, model: Path, folder: Path, clips: list[Utterance]) -> None:
    tuned.save(folder)
    if tuned.lm:
        shutil.copytree(model / LM_FOLDER, folder / LM_FOLDER)
    seen = read_table(model / "utt2spk") if (model / "utt2spk").exists() else {}
    write_table(folder / "utt2spk", seen | {each.id: each.speaker for each in clips})
