"""Late fusion: combining a video model and an audio model during decoding.

The audio model's weight is chosen by grid search on the dev set, clean and in babble. A tag names
an experiment's folder in `exp/`. A split is one train/dev/test division, with its own model.
"""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from avsr.console import log, progress
from avsr.data.directory import Utterance
from avsr.data.example import ExampleStore
from avsr.data.manifest import Manifest
from avsr.data.noise import add_test_noise, load_test_example
from avsr.data.overlap import check_disjoint
from avsr.data.table import write_table
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.cache import cached, stored_fingerprint
from avsr.parallel import one_gpu, run_on_gpus
from avsr.recipe.conditions import NoiseChoice
from avsr.recipe.dump import Dump
from avsr.recipe.experiment import checked_tag
from avsr.recipe.inference import batches_by_length
from avsr.recipe.layout import Layout
from avsr.recipe.pretrained import check_no_test_overlap, recognition_identity
from avsr.recognizers.config import (
    LM_FOLDER,
    FusedConfig,
    SavedConfig,
    read_grammar,
    read_words,
    write_grammar,
)
from avsr.recognizers.loading import load_saved
from avsr.recognizers.model_files import copy_model
from avsr.recognizers.training_record import TrainingRecord
from avsr.text.tokenizer import Tokenizer

WEIGHTS = [tenths / 10 for tenths in range(11)]  # the audio weights that are tried
_SNRS = (None, 5, 0, -5, -10)
_MOST_DEV_CLIPS = 1000  # enough to tune one weight; each is decoded at 11 weights and 5 SNRs


def fuse_experiments(
    layout: Layout, video_tag: str, audio_tag: str, tag: str, gpus: int | None, allow_plugins: bool
) -> None:
    """Make the experiment `tag` from two trained ones, for every split."""
    checked_tag(tag)
    for split in Manifest.read(layout.data).splits:
        video, audio, folder = (layout.model(x, split.name) for x in (video_tag, audio_tag, tag))
        for model in (video, audio):
            if stored_fingerprint(model) is None:
                raise UserError(f"{model}: no trained model; run stage 3, or check the tag")
        if folder.exists() and not isinstance(SavedConfig.read(folder), FusedConfig):
            raise UserError(f"{folder}: holds a trained model; choose another --tag")
        check_disjoint(layout.data, split)
        trained_on = check_no_test_overlap(video, layout, split)
        trained_on |= check_no_test_overlap(audio, layout, split)
        dev = Utterances.read(layout.data / split.name / "dev")
        inputs = [
            [recognition_identity(video), recognition_identity(audio)],
            list(zip(dev.utt2spk(), dev.speakers(), dev.texts(), strict=True)),
            stored_fingerprint(layout.data),
        ]
        if (result := cached(folder, version=1, inputs=inputs)).is_current:
            log.info("model: %s, up to date", folder)
            continue
        config = FusedConfig.joining(video, audio)
        dump = Dump.of(layout, config.crop, config.model.streams_from(["video", "audio"]))
        with result.writing(keep_old=True) as draft:
            _assemble(config, video, audio, draft)
            if clips := _tuning_clips(dev, dump.store):
                babble_set = layout.data / split.name / "train"
                work = partial(_dev_wers, draft, dump, clips, babble_set, gpus, allow_plugins)
                wers = run_on_gpus(work, one_gpu(gpus))
                config = config.model_copy(update={"audio_weight": best_weight(wers)})
                config.write(draft)
                _report_wers(wers, len(clips), draft)
            else:
                log.warning("%s: no dev clips to choose a weight on", layout.data / split.name)
            tuned_on = dict(zip(dev.stable_ids(), dev.speakers(), strict=True))
            (trained_on | TrainingRecord.of(tuned_on)).write(draft)
        log.info("model: %s, with an audio weight of %g", folder, config.audio_weight)


def _tuning_clips(dev: Sequence[Utterance], store: ExampleStore) -> list[Utterance]:
    """Up to `_MOST_DEV_CLIPS` readable dev clips, evenly spaced."""
    clips = [each for each in dev if each.id in store.frames and each.text]
    return clips[:: 1 + max(0, len(clips) - 1) // _MOST_DEV_CLIPS]


def best_weight(wers: dict[float, list[float]]) -> float:
    """The weight with the lowest total WER. A tie goes to the one nearest to 0.5."""
    return min(wers, key=lambda x: (round(sum(wers[x]), 9), round(abs(x - 0.5), 9), -x))


def _assemble(config: FusedConfig, video: Path, audio: Path, folder: Path) -> None:
    """Write the fused model: both models, and their shared tokens, grammar and language model."""
    grammar, other = read_grammar(video), read_grammar(audio)
    if grammar and other and grammar != other:
        raise UserError(f"{audio}: has another grammar than {video}; train both with one --grammar")
    copy_model(video, folder / "video")
    copy_model(audio, folder / "audio")
    config.write(folder)
    Tokenizer.load(config.tokens, video).save(folder)
    write_grammar(folder, grammar or other)
    if words := read_words(video) or read_words(audio):
        write_table(folder / "words.txt", words)
    if lm := next((x / LM_FOLDER for x in (video, audio) if (x / LM_FOLDER).exists()), None):
        copy_model(lm, folder / LM_FOLDER)


def _dev_wers(
    model: Path,
    dump: Dump,
    clips: Sequence[Utterance],
    babble_set: Path,
    gpus: int | None,
    allow_plugins: bool,
) -> dict[float, list[float]]:
    """Each weight's WER at each of `_SNRS`, in percent."""
    from avsr.models.device import choose_device
    from avsr.recognizers.neural.late_fusion import LateFusionRecognizer
    from avsr.score.counts import WORD_ERRORS, count, words_of

    store = dump.store
    noise = NoiseChoice("babble").load(store, babble_set)
    search, words = SavedConfig.read(model).search, sum(len(words_of(each.text)) for each in clips)
    recognizer = load_saved(model, search, choose_device(one_gpu(gpus)), allow_plugins)
    assert isinstance(recognizer, LateFusionRecognizer)
    errors = {weight: [0] * len(_SNRS) for weight in WEIGHTS}
    with progress("choosing the weight", len(clips)) as advance:
        for batch in batches_by_length(clips, store, recognizer.batch_frames):
            examples = [load_test_example(store, each) for each in batch]
            references = [each.text for each in batch]
            video = recognizer.embed(examples, ["video"])
            for level, snr in enumerate(_SNRS):
                noisy = [x if snr is None else add_test_noise(x, noise, snr, 0) for x in examples]
                output = recognizer.encode(video | recognizer.embed(noisy, ["audio"]), "av")
                for weight in WEIGHTS:
                    recognizer.audio_weight = weight
                    found = recognizer.decode(output)
                    hypotheses = [sentences[0].text if sentences else "" for sentences in found]
                    errors[weight][level] += int(
                        count(references, hypotheses)[:, WORD_ERRORS].sum()
                    )
            advance(len(batch))
    return {weight: [100 * each / words for each in row] for weight, row in errors.items()}


def _report_wers(wers: dict[float, list[float]], clips: int, folder: Path) -> None:
    """Log the table of WERs, and save it as `dev_wer.json`."""
    levels = ["clean" if snr is None else f"{snr} dB" for snr in _SNRS]
    log.info("WER on %d dev clips, clean and in babble", clips)
    log.info("audio weight%s", "".join(f"{level:>8}" for level in [*levels, "mean"]))
    rows = []
    for weight, row in wers.items():
        log.info("%12.1f%s", weight, "".join(f"{x:8.1f}" for x in [*row, sum(row) / len(row)]))
        rows += [
            {"audio_weight": weight, "snr": snr, "utterances": clips, "wer": round(wer, 2)}
            for snr, wer in zip(_SNRS, row, strict=True)
        ]
    write_text(folder / "dev_wer.json", json.dumps(rows, indent=1) + "\n")
