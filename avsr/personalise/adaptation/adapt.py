"""Speaker adaptation: fine-tuning a continuous-speech model on a new speaker's videos.

Modalities are written "v" (video only), "a" (audio only) and "av". Each of these is called a view.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from avsr.clock import FPS
from avsr.console import log
from avsr.corpora.custom.collection import one_word
from avsr.data.directory import Utterance
from avsr.errors import UserError
from avsr.files import finish_replacement, read_text, remove, write_text
from avsr.io.cache import cached, file_state, fingerprint
from avsr.io.locks import locked
from avsr.io.out_folder import check_apart, check_empty
from avsr.io.outputs import dated_path
from avsr.models.device import choose_device
from avsr.personalise.adaptation.clips import find_videos, read_clips
from avsr.personalise.adaptation.labels import normalise_labels, pseudo_label
from avsr.personalise.adaptation.language import SMALLEST_WHISPER, detect_language
from avsr.personalise.adaptation.tuning import FineTuner, tuning_config
from avsr.personalise.private_records import private_folder, write_private
from avsr.recognizers.config import LM_FOLDER, SavedConfig
from avsr.recognizers.enrolled.config import is_enrolled
from avsr.recognizers.loading import DEFAULT_MODEL
from avsr.recognizers.model_files import copy_model
from avsr.recognizers.saved import SavedModel
from avsr.recognizers.training_record import TrainingRecord
from avsr.text.scripts import language_code

_REPORT = "adaptation.json"
_HOLD_OUT_EVERY = 6
_FEWEST_FOR_HOLD_OUT = 12  # clips


@dataclass(frozen=True)
class Adaptation:
    """The report of `avsr adapt`. WERs are in percent, and None with too few clips to hold out."""

    clips: int
    seconds: float
    model_labelled: int  # how many of the clips were pseudo-labelled
    labelled_by: str | None  # the teacher model that made the pseudo-labels
    language: str | None  # given or detected; None if it was not needed or could not be told
    held_out: int
    streams: str  # the view in which the WERs were measured
    wer_before: float | None
    wer_after: float | None
    model: str  # the folder that the adapted model was saved in

    def __str__(self) -> str:
        lines = [f"Adapted on {self.clips} clips, {self.seconds:.0f} s in all."]
        if self.model_labelled:
            lines.append(f"{self.model_labelled} were model-labelled by {self.labelled_by}.")
        if self.language:
            lines.append(f"The language was taken to be '{self.language}'; --language sets it.")
        if not self.held_out:
            return "\n".join([*lines, f"No WER: that needs {_FEWEST_FOR_HOLD_OUT} clips."])
        against = ", against labels that may be a model's" if self.model_labelled else ""
        lines.append(
            f"WER ({self.streams}) on {self.held_out} held-out clips{against}: "
            f"{self.wer_before:.1f}% before, {self.wer_after:.1f}% after the first of two rounds. "
            "The second round also trained on those clips."
        )
        return "\n".join(lines)


def adapt(
    model: Path,
    clips: Path,
    out: Path,
    teacher: str | None = None,
    language: str | None = None,
    overrides: Sequence[str] = (),
    gpus: int | None = None,
    allow_plugins: bool = False,
) -> Adaptation:
    """Fine-tune `model` on the videos at `clips`, and save the result in `out`.

    Videos without a transcript are labelled from their audio by `teacher`. If `out` already holds
    an adapted model, the better of the two stays there, and the other gets a folder with a date in
    its name. If their WERs cannot be compared, the new model goes in `out`.
    """
    language = language_code(language)
    _check(model, clips, out, teacher)
    videos, saved = find_videos(clips, language), SavedModel.load(model, allow_plugins)
    # When a grammar constrains decoding, larger Whisper models label no better than the smallest.
    whisper = SMALLEST_WHISPER if saved.grammar else DEFAULT_MODEL
    teacher = teacher or (str(model) if "a" in saved.config.streams else whisper)
    labels: dict[str, object] = {"teacher": teacher, "streams": "a"}
    tuning_config(saved, labels, 1, overrides)  # validates `overrides` before the slow work
    inputs = [file_state(x) for x in (model / "model.safetensors", *videos)], overrides
    with locked(out, beside=True):
        found, store = read_clips(videos, saved.config)
        if not found:
            raise UserError(f"{clips}: no clip shows a face that speaks; check that they play")
        language = language or detect_language(found, store, saved, teacher, gpus)
        labels["language"] = language or None
        transcribed = pseudo_label(
            found, store, saved, tuning_config(saved, labels, 1, overrides), gpus
        )
        labelled = sorted([x for x in found if x.text] + transcribed, key=lambda each: each.id)
        if not (usable := normalise_labels(labelled, saved.tokenizer, language, store)):
            raise UserError(
                f"{clips}: no clip has words that {model} can learn; put each clip's words in "
                "a .txt beside it, or record the sound too"
            )
        config = tuning_config(saved, labels, len(usable), overrides)
        tuning = FineTuner.of(saved, config, store, choose_device(gpus))
        if not tuning.views:
            raise UserError(f"{clips}: has no sound, and {model} cannot read without it")
        enough = len(usable) >= _FEWEST_FOR_HOLD_OUT
        held_out = usable[_HOLD_OUT_EVERY // 2 :: _HOLD_OUT_EVERY] if enough else []
        before, after = _two_rounds(tuning, usable, held_out, out)
        earlier = _earlier_wer(out, tuning, held_out, allow_plugins)
        target = out.resolve()
        if earlier is not None and after is not None and after > earlier:
            target = dated_path(target, is_folder=True)
            log.warning(
                "%s: stays as it is, since its WER is %.1f%% and the new model's is %.1f%%; "
                "the new model is saved in %s",
                *(out, earlier, after, target),
            )
        if before is not None and after is not None and after > before:
            log.warning("the adapted model has a higher WER than %s; check the labels", model)
        pseudo_labelled = {each.id for each in transcribed} & {each.id for each in usable}
        report = Adaptation(
            clips=len(usable),
            seconds=sum(store.frames[each.id] for each in usable) / FPS,
            model_labelled=len(pseudo_labelled),
            labelled_by=teacher if pseudo_labelled else None,
            language=language or None,
            held_out=len(held_out),
            streams=tuning.views[0],
            wer_before=before,
            wer_after=after,
            model=str(target),
        )
        with cached(target, version=1, inputs=inputs).writing(keep_old=True) as draft:
            _save(tuning.saved, model, draft, usable)
            _write_reports(report, usable, pseudo_labelled, draft, out)
    return report


def _two_rounds(
    tuning: FineTuner, clips: list[Utterance], held_out: list[Utterance], out: Path
) -> tuple[float | None, float | None]:
    """Train without `held_out`, then with it. Return its WER before and after the first round."""
    # The checkpoints' folder has a fixed name, so that a rerun clears that of a killed run.
    scratch = out.resolve().with_name(f".{out.resolve().name}.scratch")
    remove(scratch)
    scratch.mkdir(0o700)
    try:
        before = tuning.wer(held_out) if held_out else None
        tuning.train_round([each for each in clips if each not in held_out], scratch / "first")
        after = tuning.wer(held_out) if held_out else None
        tuning.train_round(clips, scratch / "second")
    finally:
        remove(scratch)
    return before, after


def _earlier_wer(
    out: Path, tuning: FineTuner, held_out: list[Utterance], allow_plugins: bool
) -> float | None:
    """The WER of the model that is already in `out`, or None if there is none to compare with.

    That model is scored on the held-out clips. If it was trained on them, the WER that its own
    adaptation measured is taken instead.
    """
    if not (held_out and (out / _REPORT).is_file()):
        return None
    try:
        earlier, record = SavedModel.load(out, allow_plugins), TrainingRecord.read(out)
        figures = json.loads(read_text(out / _REPORT))
    except (UserError, ValueError):  # it is damaged, and will be kept under a dated name
        return None
    view, own = tuning.views[0], tuning.saved.config
    if any(record.has_clip(_corpus_ids(each.video)[-1]) for each in held_out):
        return figures.get("wer_after") if figures.get("streams") == view else None
    same_inputs = earlier.config.crop == own.crop and (
        earlier.config.model.frontends.keys() <= own.model.frontends.keys()
    )
    if not (same_inputs and view in earlier.config.streams):
        return None
    return replace(tuning, saved=earlier).wer(held_out)


def _check(model: Path, clips: Path, out: Path, teacher: str | None) -> None:
    if is_enrolled(model) or "classifier" in (config := SavedConfig.read(model)).readers:
        raise UserError(f"{model}: reads words or phrases, not sentences; use avsr enrol")
    if config.streams == ["a"]:
        raise UserError(f"{model}: reads only sound; give a model that reads lips")
    for source in (model, clips, Path(teacher or model)):
        check_apart(out, source)
    finish_replacement(out.resolve())
    if not (out / _REPORT).is_file():
        check_empty(out, "avsr adapt")


def _save(tuned: SavedModel, model: Path, folder: Path, clips: list[Utterance]) -> None:
    tuned.save(folder)
    if tuned.lm:
        copy_model(model / LM_FOLDER, folder / LM_FOLDER)
    (TrainingRecord.read(model) | _training_record(clips)).write(folder)


def _training_record(clips: list[Utterance]) -> TrainingRecord:
    """List the clips as training data, under their ids in a corpus made from the user's folder."""
    videos = {each.video.resolve() for each in clips}
    speakers = {key: one_word(video.parent.name) for video in videos for key in _corpus_ids(video)}
    return TrainingRecord.of(speakers)


def _corpus_ids(video: Path) -> tuple[str, str]:
    """The video's possible utterance ids: without and with its folder's name as the speaker."""
    video = video.resolve()
    name = one_word(video.stem)
    return name, f"{one_word(video.parent.name)}_{name}"


def _write_reports(
    report: Adaptation, clips: list[Utterance], pseudo_labelled: set[str], draft: Path, out: Path
) -> None:
    """Write the scores to `draft`, the temporary folder that becomes the saved model.

    Transcripts and file names go to `<out>.private`, so that sharing the model does not share them.
    """
    labels = [
        {"video": x.video.name, "text": x.text, "model_labelled": x.id in pseudo_labelled}
        for x in clips
    ]
    text = json.dumps(asdict(report) | {"labels": labels}, indent=1, ensure_ascii=False) + "\n"
    record = f"adaptation.{fingerprint(text)}.json"  # unique, so earlier records are not replaced
    write_private(out, record, text.encode(errors="replace"))
    figures = asdict(report) | {"private_record": record}
    del figures["labelled_by"], figures["model"]  # these are paths
    write_text(draft / _REPORT, json.dumps(figures, indent=1) + "\n")
    log.info("the transcripts are in %s, which is not to be shared", private_folder(out) / record)
