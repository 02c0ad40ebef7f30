"""Stage 4 of a recipe: decoding the test sets, except where the results are up to date.

There is one decoding for each test set, view (video, audio or both), condition (noise or damage)
and search method. A split is one train/dev/test division of the corpus, with its own model. Each of
its test sets is named by a protocol, such as `unseen` speakers. Damage is a corruption other than
noise, such as a covered mouth. `avsr.recipe.hypotheses` runs the model.
"""

from collections.abc import Sequence
from pathlib import Path

from avsr.console import log
from avsr.data.damage import PIXEL_ONLY_KINDS
from avsr.data.directory import read_directory
from avsr.data.filtering import check_word_timings
from avsr.data.manifest import Manifest, Split
from avsr.data.overlap import check_disjoint
from avsr.data.streams import VIEWS, View, streams_of
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.io.cache import cached, stored_fingerprint
from avsr.recipe.conditions import Conditions, folder_name
from avsr.recipe.decode_jobs import DecodeJob, DecodeOptions, Searches, drop_stale_decodings
from avsr.recipe.dump import Dump, has_sound
from avsr.recipe.experiment import choose_views
from avsr.recipe.layout import DEV, Decoding, Layout
from avsr.recipe.pretrained import (
    check_no_test_overlap,
    copy_given_model,
    held_out_dump,
    is_pretrained,
)
from avsr.recognizers.config import SavedConfig, read_words
from avsr.score.condition import Condition
from avsr.search.config import BATCH_KEYS


def decode(layout: Layout, tag: str, options: DecodeOptions, given: Path | None = None) -> None:
    """Decode every split with the model in `exp/<tag>`, or with `given`, the `--model` folder."""
    for split in (
        copy_given_model(layout, given, tag) if given else Manifest.read(layout.data).splits
    ):
        check_disjoint(layout.data, split)
        _decode_split(layout, tag, split, options)


def _decode_split(layout: Layout, tag: str, split: Split, options: DecodeOptions) -> None:
    model = layout.model(tag, split.name)
    config, searches = _checked_config(model), Searches(model)
    # Data preparation may have been rerun with other test sets since the model was trained.
    record = check_no_test_overlap(model, layout, split, "rerun from stage 3")
    views = choose_views(config.streams, options.streams, model)
    noise_set, noises = _noise_set(layout, split, options.on_dev), options.conditions.noises
    sources = {name: noise.source(noise_set, record.noises) for name, noise in noises.items()}
    requested = list(searches.requested(options.overrides).items())
    cases = _cases(views, options.conditions, noise_set)
    _check_damage(cases, config, model)

    # With `--model`, the training clips are extracted only if babble must be made from them.
    held_out_only = is_pretrained(model) and not (
        noise_set.name == "train" and _has_clips(noise_set)
    )
    streams = config.model.streams_from(streams_of(views))
    dump = (held_out_dump if held_out_only else Dump.of)(layout, config.crop, streams)
    drop_stale_decodings(model)
    pending: dict[str, list[DecodeJob]] = {}
    for protocol in [DEV] if options.on_dev else split.protocols:
        clips = read_table(layout.test_set(split.name, protocol) / "utt2spk")
        for view, condition in cases:
            noise, snr, damage = condition
            for name, search in requested[:1] if damage else requested:
                decoding = Decoding(
                    split=split.name,
                    protocol=protocol,
                    streams=view,
                    snr=snr,
                    condition=condition.name,
                    search=name,
                    default_search=name == searches.name(config.search),
                    crop=config.crop,
                    model_stamp=stored_fingerprint(model),
                    data_stamp=stored_fingerprint(layout.data),
                    damage=damage,
                    seed=options.seed if noise or damage else None,
                    noise_source=noise and sources[noise],
                )
                inputs = (
                    decoding.model_dump(),
                    clips,
                    search.model_dump(exclude=BATCH_KEYS),
                    searches.grammar if search.grammar else None,
                    read_words(model) if search.spelling else None,
                    [dump.fingerprints[stream] for stream in _streams(config, view)],
                    noises[noise].files if noise else None,
                )
                label = folder_name(f"{protocol}_{view}_{_condition_label(condition)}_{name}")
                result = cached(model.with_name("decode") / label, version=1, inputs=inputs)
                if not result.is_current:
                    digest = searches.settings_digest(name)
                    job = DecodeJob(decoding, condition, search, result, digest)
                    pending.setdefault(protocol, []).append(job)

    if pending:
        from avsr.recipe.hypotheses import DecodeSet, decode_sets

        sets = []
        for protocol, jobs in pending.items():
            test = read_directory(layout.test_set(split.name, protocol))
            if config.model.word_boundary:
                check_word_timings(test, layout.test_set(split.name, protocol))
            sets.append(DecodeSet(test, jobs))
        decode_sets(sets, model, dump, noise_set, options)
    log.info("hypotheses: %s%s", model.with_name("decode"), "" if pending else ", up to date")


def _checked_config(model: Path) -> SavedConfig:
    if stored_fingerprint(model) is None:
        raise UserError(f"{model}: no trained model; run stage 3 with the same options first")
    config = SavedConfig.read(model)
    if not config.readers:
        raise UserError(
            f"{model}: has no head that reads words, so it is only a starting point; "
            "stop at stage 3, and give it to another config with --init"
        )
    return config


def _check_damage(cases: list[tuple[View, Condition]], config: SavedConfig, model: Path) -> None:
    for view, condition in cases:
        if condition.damage in PIXEL_ONLY_KINDS and "landmarks" in _streams(config, view):
            raise UserError(
                f"--damage {condition.damage}: would not reach the landmarks that {model} reads; "
                "leave it out"
            )


def _cases(
    views: Sequence[View], conditions: Conditions, noise_set: Path
) -> list[tuple[View, Condition]]:
    """The pairs of view and condition to decode. Babble comes from `noise_set`."""
    # Noise does not affect the video view, for example, so the report repeats the clean row.
    cases = [
        *dict.fromkeys((view, each.affecting_view(view)) for view in views for each in conditions)
    ]
    with_voices = [case for case in cases if case[1].noise in ("babble", "speaker")]
    if not with_voices or _has_clips(noise_set):
        return cases
    problem = f"{noise_set.parent}: has no training or dev clips to take other voices from"
    if with_voices == cases:
        raise UserError(f"{problem}; use --snr clean, or --noise white or DIR")
    log.warning("%s, so those rows are left out; use --noise white or DIR", problem)
    return [case for case in cases if case not in with_voices]


def _has_clips(directory: Path) -> bool:
    return bool(read_table(directory / "utt2spk"))


def _streams(config: SavedConfig, view: View) -> list[str]:
    """The streams that a view reads, followed by those derived from them, such as landmarks."""
    return [*VIEWS[view], *config.model.streams_from(VIEWS[view]).difference(VIEWS[view])]


def _noise_set(layout: Layout, split: Split, on_dev: bool) -> Path:
    """The data directory that babble and competing speech are taken from.

    It is the dev set, or the training set if the dev set is being scored or has no sound.
    """
    dev = layout.test_set(split.name, DEV)
    has_dev = _has_clips(dev)
    if on_dev and not has_dev:
        raise UserError(f"{dev}: has no clips to decode; run stage 0 with --dev-clips N")
    return dev if has_dev and not on_dev and has_sound(layout, dev) else dev.with_name("train")


def _condition_label(condition: Condition) -> str:
    """The condition's part of a folder name, such as `babble_5dB+covered`."""
    noise, snr, damage = condition
    return "+".join(filter(None, (noise and f"{noise}_{snr:g}dB", damage))) or "clean"
