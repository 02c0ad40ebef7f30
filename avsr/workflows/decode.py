"""Stage 4: hypotheses for each test set, view, noise level and search."""

import re
from collections.abc import Sequence
from pathlib import Path

from avsr.config import apply_overrides, validate
from avsr.console import log
from avsr.data.directory import read_directory, read_table
from avsr.data.manifest import Manifest, Split, check_disjoint, leaked, protocol_directory
from avsr.data.streams import VIEWS, streams_of
from avsr.errors import UserError
from avsr.files import read_text, remove
from avsr.recognizers.config import LM_FOLDER, SavedConfig, read_grammar, read_words
from avsr.search.config import Method, SearchConfig
from avsr.stages import fingerprint, stamp_of
from avsr.workflows.conditions import NoiseChoice, parse_snrs
from avsr.workflows.dump import Dump
from avsr.workflows.experiment import choose_views, is_search_override
from avsr.workflows.jobs import BASIS, DecodeOptions, Job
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
    config, searches = SavedConfig.read(model), _Searches(model)
    views = choose_views(config.streams, options.streams, model)
    dump, noise = Dump.of(layout, config.crop, streams_of(views)), NoiseChoice(options.noise)
    asked = searches.asked(options.overrides)
    # Noise cannot touch the lips, so video is decoded clean alone.
    snrs = parse_snrs(options.snr)
    cases = [(view, snr) for view in views for snr in (snrs if "audio" in VIEWS[view] else [None])]

    drop_stale_decodings(model)
    pending: dict[str, list[Job]] = {}
    for protocol in split.protocols:
        clips = read_table(protocol_directory(layout.data, split.name, protocol) / "utt2spk")
        for view, snr in cases:
            for name, search in asked.items():
                decoding = Decoding(
                    split=split.name,
                    protocol=protocol,
                    streams=view,
                    snr=snr,
                    condition="clean" if snr is None else noise.name,
                    search=name,
                    default_search=name == searches.name(config.search),
                    crop=config.crop,
                    model_stamp=stamp_of(model),
                    data_stamp=stamp_of(layout.data),
                )
                stamp = fingerprint(
                    decoding,
                    clips,
                    search.model_dump(exclude={"batch_frames"}),
                    searches.grammar if search.grammar else None,
                    read_words(model) if search.spelling else None,
                    [dump.stamps[stream] for stream in VIEWS[view]],
                    None if snr is None else (noise.files, options.seed),
                )
                level = "clean" if snr is None else f"{noise.name}_{snr:g}dB"
                label = re.sub(r"[^\w.=+-]", "_", f"{protocol}_{view}_{level}_{name}")
                folder = model.with_name("decode") / label
                if stamp_of(folder) != stamp:
                    job = Job(decoding, search, folder, stamp, searches.basis(name))
                    pending.setdefault(protocol, []).append(job)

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


def drop_stale_decodings(model: Path) -> None:
    """Remove the decodings of another grammar, language model or default search."""
    searches = _Searches(model)
    for path in model.with_name("decode").glob("[!.]*/decoding.json"):
        decoding, basis = Decoding.model_validate_json(read_text(path)), path.with_name(BASIS)
        if not (
            basis.is_file()
            and read_text(basis) == searches.basis(decoding.search)
            and decoding.default_search == (decoding.search == searches.name(searches.default))
        ):
            remove(path.parent)


class _Searches:
    """A model's searches, each named by its method and by how it differs from the default."""

    def __init__(self, model: Path) -> None:
        config = SavedConfig.read(model)
        self.default, self.readers = config.search, config.readers
        self.grammar, self.lm = read_grammar(model), stamp_of(model / LM_FOLDER)

    def asked(self, overrides: Sequence[str]) -> dict[str, SearchConfig]:
        """The search that was asked for and, if it uses a grammar, the same without it."""
        values = {"search": self.default.model_dump(mode="json")}
        values = apply_overrides(values, [each for each in overrides if is_search_override(each)])
        asked = validate(SearchConfig, values["search"], "--set", "search.")
        free = asked.model_copy(update={"grammar": False})
        return {self.name(search): search for search in (asked, free)}

    def name(self, search: SearchConfig) -> str:
        method = Method.of(search, self.readers, self.grammar is not None, self.lm is not None)
        settings = search.model_dump(exclude={"grammar", "batch_frames"}).items()
        changes = [f"{key}={new}" for key, new in settings if new != getattr(self.default, key)]
        return " ".join([method.name, *changes])

    def basis(self, name: str) -> str:
        default = self.default.model_dump(exclude={"batch_frames"})
        grammar = self.grammar if "grammar" in name else None
        return fingerprint(default, grammar, self.lm if "+lm" in name else None)
