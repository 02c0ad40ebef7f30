"""`avsr enrol`: creating a personal vocabulary, and adding or removing its phrases and takes.

A vocabulary is a model folder that recognises one user's phrases by matching lip templates. A take
is one silent recording of a phrase, identified by the SHA-256 digest of its file. Every run
retrains on all takes, which are stored in `NAME.private` beside the vocabulary `NAME`.
"""

from collections.abc import Sequence
from pathlib import Path

from avsr.console import log
from avsr.errors import UserError
from avsr.files import displaced
from avsr.io.locks import locked
from avsr.io.out_folder import check_apart, check_empty
from avsr.io.outputs import claim_files, replacing_folder
from avsr.personalise.enrolment.forgetting import takes_named
from avsr.personalise.enrolment.report import REPORT, Enrolment
from avsr.personalise.enrolment.stored_takes import (
    EMBEDDED_TAKES,
    TAKE_LIST,
    TakeList,
    delete_takes,
    load_takes,
    save_takes,
    unlisted_takes,
)
from avsr.personalise.enrolment.takes import (
    Recordings,
    Take,
    find_recordings,
    read_takes,
    take_name,
)
from avsr.personalise.enrolment.vocabulary_training import train_vocabulary
from avsr.personalise.private_records import private_folder, write_private
from avsr.recognizers.enrolled.config import START_FOLDER, EnrolledConfig, is_enrolled
from avsr.recognizers.enrolled.features import FeatureExtractor

_OWN_FILES = "config.yaml", "model.safetensors", START_FOLDER, REPORT, TAKE_LIST, EMBEDDED_TAKES


def enrol(
    folder: Path | None,
    out: Path,
    model: Path | None = None,
    workers: int | None = None,
    allow_plugins: bool = False,
    forget: Sequence[str] = (),
    relearn: bool = False,
) -> Enrolment:
    """Train the vocabulary at `out` on its stored takes and the recordings in `folder`.

    If `model` is a vocabulary, its takes are added too; any other model adds its visual features.
    `forget` names phrases or takes to remove. Later runs skip those recordings, unless `relearn`.
    """
    _check_paths(folder, out, model, forget)
    with locked(out, beside=True):
        earlier = [each for each in dict.fromkeys([out, model]) if each and is_enrolled(each)]
        if out not in earlier:
            check_empty(out, "avsr enrol")
        if not (folder or earlier):
            raise UserError(f"{out}: is not a vocabulary, so it has nothing to forget; check --out")
        lists = {each: TakeList.read(each) for each in earlier}
        own = lists.get(out, TakeList())
        delete_takes(own.forgotten, out)  # in case the run that forgot them was interrupted
        recordings = find_recordings(folder) if folder else {}
        # If `out` and `model` hold the same take, the phrase that `out` gives it wins.
        known = {take.digest: take for each in reversed(earlier) for take in load_takes(each)}

        forgotten = {digest for each in lists.values() for digest in each.forgotten}
        forgotten -= set(own.learnt) | (recordings.keys() if relearn else set())
        if forget:
            stored = [*known.values(), *unlisted_takes(out, known.keys())]
            forgotten.update(*(takes_named(name, stored, recordings) for name in forget))
        for vocabulary, listed in lists.items():
            _check_none_lost(vocabulary, {*listed.learnt} - {*known, *recordings, *forgotten})

        extractor = _feature_extractor(earlier, model, allow_plugins)
        takes = _gather_takes(known, recordings, forgotten, extractor, workers)
        if len({take.phrase for take in takes}) < 2:
            raise _too_few_phrases(folder or out, out, bool(forget))
        trained = train_vocabulary(takes, extractor)
        report = Enrolment.of(trained)

        # An earlier take stays stored even if this run could not learn from it.
        learnt = known.keys() - forgotten | {take.digest for take in trained.takes}
        save_takes((take for take in takes if take.digest in learnt), out)
        if out in earlier:
            _log_threshold(EnrolledConfig.read(out), trained.recognizer.config)
            _upgrade_old_vocabulary(out)
        with replacing_folder(out.resolve()) as draft:
            trained.recognizer.save(draft)
            TakeList(learnt=sorted(learnt), forgotten=sorted(forgotten)).write(draft)
            report.write(draft)
        delete_takes(forgotten, out)
    if removed := len(forgotten & known.keys()):
        log.info("%d takes are forgotten, and their mouth crops are not kept", removed)
    log.info("%s: holds pictures of the mouth; share only %s", private_folder(out), out)
    return report


def _check_paths(folder: Path | None, out: Path, model: Path | None, forget: Sequence[str]) -> None:
    if not (folder or forget):
        raise UserError("FOLDER is missing; give a folder of recordings to learn, or --forget")
    if folder:
        check_apart(out, folder)
    if model and not (is_enrolled(model) and model.resolve() == out.resolve()):
        check_apart(out, model)


def _check_none_lost(vocabulary: Path, missing: set[str]) -> None:
    """Refuse to retrain a vocabulary if some of its takes, with these digests, are `missing`."""
    if missing:
        raise UserError(
            f"{private_folder(vocabulary)}: lacks {len(missing)} of the takes that {vocabulary} "
            "was learnt from, so phrases would be lost; copy or rename that folder along with the "
            "vocabulary, give all of the recordings again, or choose another --out"
        )


def _feature_extractor(
    earlier: list[Path], model: Path | None, allow_plugins: bool
) -> FeatureExtractor:
    """An extractor that uses `model`, or else the model inside an earlier vocabulary, if any."""
    configs = {each: EnrolledConfig.read(each) for each in earlier}
    starts = [each / START_FOLDER for each, config in configs.items() if config.start]
    start = model if model and model not in earlier else next(reversed(starts), None)
    extractor = FeatureExtractor(start, allow_plugins)
    for vocabulary, config in configs.items():
        if config.crop != extractor.crop:
            raise UserError(
                f"{vocabulary}: holds {config.crop.key} crops, and {start} reads "
                f"{extractor.crop.key}; enrol every phrase into another --out"
            )
    return extractor


def _gather_takes(
    known: dict[str, Take],
    recordings: Recordings,
    forgotten: set[str],
    extractor: FeatureExtractor,
    workers: int | None,
) -> list[Take]:
    """The stored takes and the new recordings, apart from those that were forgotten."""
    if skipped := [recordings[digest] for digest in recordings if digest in forgotten]:
        log.warning(
            "%d forgotten recordings are left out (the first is %s); delete them, or add "
            "--relearn to learn them again",
            *(len(skipped), skipped[0][1]),
        )
    takes = {digest: take for digest, take in known.items() if digest not in forgotten}
    if recordings and (absent := len(takes.keys() - recordings.keys())):
        log.info("%d takes are kept from before; --forget removes a take or a phrase", absent)
    new: Recordings = {}
    for digest, (phrase, path) in recordings.items():
        if digest in takes:
            if (before := takes[digest].phrase) != phrase:
                log.warning("%s: was a take of '%s', and is now one of '%s'", path, before, phrase)
            takes[digest] = takes[digest]._replace(phrase=phrase, name=take_name(phrase, path))
        elif digest not in forgotten:
            new[digest] = phrase, path
    gathered = [*takes.values(), *read_takes(new, extractor.crop, workers)]
    accounted_for = {take.phrase for take in gathered} | {phrase for phrase, _ in skipped}
    for phrase, path in new.values():
        if phrase not in accounted_for:
            raise UserError(f"{path.parent}: none of its videos can be used; record it again")
    return gathered


def _too_few_phrases(folder: Path, out: Path, forgetting: bool) -> UserError:
    if forgetting:
        return UserError(
            f"{out}: would be left with fewer than two phrases; add another first, or delete it "
            f"together with {private_folder(out)}"
        )
    return UserError(f"{folder}: holds one phrase, and two are needed to learn; record another")


def _log_threshold(old: EnrolledConfig, new: EnrolledConfig) -> None:
    """Say so if the threshold changes, since the user may have set the old one by hand."""
    if round(old.threshold, 2) != round(new.threshold, 2):
        log.info(
            "the threshold was %.2f and is now %.2f; if you had set it, edit config.yaml again",
            *(old.threshold, new.threshold),
        )


def _upgrade_old_vocabulary(out: Path) -> None:
    """Mark the files of a version 0.4 vocabulary as avsr's, so that replacing it deletes them.

    Its `start/` was a copy of the feature extractor's whole model folder. All files there but the
    weights are first copied to the private folder.
    """
    if (out / EMBEDDED_TAKES).exists():
        for path in sorted((out / START_FOLDER).rglob("*")):
            if path.is_file() and path != out / START_FOLDER / "model.safetensors":
                write_private(out, path.relative_to(out), path.read_bytes())
    for folder in filter(Path.exists, [out, displaced(out.resolve())]):
        claim_files(folder, _OWN_FILES)
