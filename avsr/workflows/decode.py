"""Stage 4: hypotheses for each test set, view, noise level and search."""

import re
from collections.abc import Sequence

from avsr.config import apply_overrides, validate
from avsr.console import log
from avsr.data.directory import read_directory, read_table
from avsr.data.manifest import Manifest, Split, check_disjoint, leaked, protocol_directory
from avsr.data.streams import VIEWS, streams_of
from avsr.errors import UserError
from avsr.recognizers.config import SavedConfig, read_grammar
from avsr.search.config import SearchConfig
from avsr.stages import fingerprint, stamp_of
from avsr.workflows.conditions import NoiseChoice, parse_snrs
from avsr.workflows.dump import Dump
from avsr.workflows.experiment import choose_views, is_search_override
from avsr.workflows.jobs import DecodeOptions, Job
from avsr.workflows.layout import Decoding, Layout


def decode(layout: Layout, tag: str, options: DecodeOptions) -> None:
    for split in Manifest.read(layout.data).splits:
        check_disjoint(layout.data, split)
        _decode_split(layout, tag, split, options)


def _decode_split(layout: Layout, tag: str, split: Split, options: DecodeOptions) -> None:
    model = layout.model(tag, split.name)
    if stamp_of(model) is None:
        raise UserError(f"{model}: no trained model; run stage 3 with the same options first")
    # Stage 0 may have divided the corpus anew since the model was trained.
    if leak := leaked(layout.data, split, read_table(model / "utt2spk")):
        raise UserError(f"{model}: was trained on '{leak}', now a test case; rerun from stage 3")
    config, grammar = SavedConfig.read(model), read_grammar(model)
    views = choose_views(config.streams, options.streams, model)
    dump, noise = Dump.of(layout, config.crop, streams_of(views)), NoiseChoice(options.noise)
    searches = _searches(config.search, options.overrides, grammar is not None)
    # Noise cannot touch the lips, so video is decoded clean alone.
    snrs = parse_snrs(options.snr)
    cases = [(view, snr) for view in views for snr in (snrs if "audio" in VIEWS[view] else [None])]

    pending: dict[str, list[Job]] = {}
    for protocol in split.protocols:
        for view, snr in cases:
            for name, search in searches.items():
                decoding = Decoding(
                    split=split.name,
                    protocol=protocol,
                    streams=view,
                    snr=snr,
                    condition="clean" if snr is None else noise.name,
                    search=name,
                    default_search=name == _name(config.search, config.search, grammar is not None),
                    crop=config.crop,
                    model_stamp=stamp_of(model),
                    data_stamp=stamp_of(layout.data),
                )
                stamp = fingerprint(
                    decoding,
                    search.model_dump(exclude={"batch_frames"}),
                    grammar if search.grammar else None,
                    [dump.stamps[stream] for stream in VIEWS[view]],
                    None if snr is None else (noise.files, options.seed),
                )
                level = "clean" if snr is None else f"{noise.name}_{snr:g}dB"
                label = re.sub(r"[^\w.=+-]", "_", f"{protocol}_{view}_{level}_{name}")
                folder = model.with_name("decode") / label
                if stamp_of(folder) != stamp:
                    pending.setdefault(protocol, []).append(Job(decoding, search, folder, stamp))

    if pending:
        from avsr.workflows.hypotheses import TestSetDecoder

        # Babble from the dev clips: neither trained on nor scored.
        talkers = read_table(layout.data / split.name / "dev" / "utt2spk")
        talkers = talkers or read_table(layout.data / split.name / "train" / "utt2spk")
        decoder = TestSetDecoder(
            model, dump.store, lambda: noise.load(dump.store, talkers), options
        )
        for protocol, jobs in pending.items():
            test = read_directory(protocol_directory(layout.data, split.name, protocol))
            decoder.run(f"decoding {protocol}", test, jobs)
    log.info("hypotheses: %s%s", model.with_name("decode"), "" if pending else ", up to date")


def _searches(
    default: SearchConfig, overrides: Sequence[str], has_grammar: bool
) -> dict[str, SearchConfig]:
    """The search that was asked for and, beside one that uses a grammar, the same without it."""
    values = {"search": default.model_dump(mode="json")}
    values = apply_overrides(values, [each for each in overrides if is_search_override(each)])
    asked = validate(SearchConfig, values["search"], "--set", "search.")
    free = asked.model_copy(update={"grammar": False})
    return {_name(search, default, has_grammar): search for search in (asked, free)}


def _name(search: SearchConfig, default: SearchConfig, has_grammar: bool) -> str:
    changed = search.model_dump(exclude={"grammar", "batch_frames"})
    changes = [f"{key}={value}" for key, value in changed.items() if value != getattr(default, key)]
    return " ".join(["grammar" if search.grammar and has_grammar else "greedy", *changes])
