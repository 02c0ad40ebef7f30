"""Running a model over test sets, with every view, condition and search in a single pass.

The hypotheses of each batch are appended to a journal file, so that an interrupted run resumes.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import torch
from pydantic import TypeAdapter

from avsr.console import progress
from avsr.data.batch import Stream
from avsr.data.ctm import write_ctm
from avsr.data.damage import Damage
from avsr.data.directory import TimedWord, Utterance
from avsr.data.example import Example, ExampleStore
from avsr.data.noise import add_test_noise, load_test_example
from avsr.data.streams import VIEWS, View
from avsr.data.table import write_table
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.json_lines import append_line, read_lines
from avsr.io.stages import producing
from avsr.models.device import choose_device
from avsr.parallel import Share, in_cluster_job, one_gpu, run_shares
from avsr.recipe.dump import Dump
from avsr.recipe.jobs import SETTINGS_FILE, DecodeJob, DecodeOptions
from avsr.recipe.stored_clips import batches_by_length
from avsr.recognizers.recognizer import Recognizer, Sentence
from avsr.recognizers.saved import SavedModel
from avsr.recognizers.training_record import TrainingRecord
from avsr.score.condition import Condition
from avsr.search.searcher import searchable_heads
from avsr.text.scripts import case_of

Hypotheses = dict[str, list[Sentence]]  # the n-best list of each utterance
Results = dict[str, Hypotheses]  # by the stamp of a job

_JOURNAL_LINE = TypeAdapter(Results, config={"ser_json_inf_nan": "constants"})


class DecodeSet(NamedTuple):
    """The utterances of a test set, or of one batch, and the jobs to run on them."""

    utterances: Sequence[Utterance]
    jobs: Sequence[DecodeJob]

    def is_decoded(self, results: Results) -> bool:
        return all(x.id in results[job.stamp] for job in self.jobs for x in self.utterances)


def decode_sets(
    sets: Sequence[DecodeSet], model: Path, dump: Dump, talkers: Path, options: DecodeOptions
) -> None:
    """Decode `sets` and write each job's folder. `talkers` is the source of babble.

    The batches do not depend on the number of GPUs or on interruptions, so neither do the results.
    """
    store, folder = dump.store, sets[0].jobs[0].folder.parent
    folder.mkdir(parents=True, exist_ok=True)
    search = sets[0].jobs[0].search
    on_gpu = options.gpus or choose_device(options.gpus).type != "cpu"
    most = search.max_batch_frames(bool(on_gpu))
    batches = [
        DecodeSet(batch, jobs)
        for clips, jobs in sets
        for batch in batches_by_length(clips, store, most)
    ]

    results = _read_journals(folder.glob(".journal*"))
    work = partial(_decode_share, model, dump, talkers, options)
    run_shares(work, [x for x in batches if not x.is_decoded(results)], options.gpus, options.tasks)
    journals = list(folder.glob(".journal*"))
    results = _read_journals(journals)
    if not all(batch.is_decoded(results) for batch in batches):
        raise UserError(f"{folder}: the hypotheses of some clips were lost; rerun to decode them")
    for utterances, jobs in sets:
        for job in jobs:
            _write(job, utterances, results[job.stamp], store)
    for journal in journals:
        journal.unlink()


def _read_journals(journals: Iterable[Path]) -> Results:
    """Join the results of all batches. The clips of a damaged line are decoded again."""
    results: Results = defaultdict(dict)
    for journal in journals:
        for line in read_lines(journal, _JOURNAL_LINE):
            for stamp, hypotheses in line.items():
                results[stamp] |= hypotheses
    return results


def _decode_share(
    model: Path, dump: Dump, talkers: Path, options: DecodeOptions, share: Share[DecodeSet]
) -> None:
    """Decode one worker's batches into its journal."""
    number, batches = share
    journal = batches[0].jobs[0].folder.with_name(f".journal_{number}")
    done = _read_journals([journal])  # before a requeue
    pending = [batch for batch in batches if not batch.is_decoded(done)]
    device = choose_device(one_gpu(options.gpus))
    if device.type == "cuda":
        torch.cuda.set_device(number % torch.cuda.device_count())
    decoder = TestSetDecoder(model, dump.store, talkers, options, device)
    bar = progress("decoding", sum(len(batch.utterances) for batch in pending))
    # The workers on one machine share a terminal, so only the first shows progress.
    with bar if number == 0 or in_cluster_job() else nullcontext(lambda _: None) as advance:
        for utterances, jobs in pending:
            append_line(journal, _JOURNAL_LINE, decoder.decode(utterances, jobs))
            advance(len(utterances))


class TestSetDecoder:
    """Decodes batches with one saved model."""

    def __init__(
        self,
        model: Path,
        store: ExampleStore,
        talkers: Path,
        options: DecodeOptions,
        device: torch.device,
    ) -> None:
        saved = SavedModel.load(model, options.allow_plugins)
        if saved.config.readers != (
            readers := searchable_heads(saved.model)
        ):  # search names use it
            raise UserError(
                f"{model / 'config.yaml'}: 'readers' does not match the heads; "
                f"write 'readers: [{', '.join(readers)}]'"
            )
        self.store, self.seed = store, options.seed
        noises, trained_on = options.conditions.noises, TrainingRecord.read(model).noises
        self.noise = cache(lambda name: noises[name].load(store, talkers, trained_on))
        self.recognizer = cache(
            lambda search: Recognizer(saved, search, device, share_weights=True)
        )

    def decode(self, utterances: Sequence[Utterance], jobs: Sequence[DecodeJob]) -> Results:
        """Run all `jobs` on one batch. Jobs with the same input share the frontend's output."""
        examples = [load_test_example(self.store, each) for each in utterances]
        network = self.recognizer(jobs[0].search)

        @cache
        def embed(stream: str, condition: Condition) -> dict[str, Stream]:
            return network.embed([self._corrupt(each, condition) for each in examples], [stream])

        cases: dict[tuple[View, Condition], list[DecodeJob]] = defaultdict(list)
        for job in jobs:
            cases[job.decoding.streams, job.condition].append(job)
        results: Results = {}
        for (view, condition), searches in cases.items():
            embedded: dict[str, Stream] = {}
            for stream in VIEWS[view]:
                embedded |= embed(stream, _part_affecting(stream, condition))
            output = network.encode(embedded, view) if embedded else None
            for job in searches:
                read = self.recognizer(job.search).read_nbest
                nbest = read(output) if output else [[] for _ in examples]
                results[job.stamp] = dict(zip((x.id for x in utterances), nbest, strict=True))
        return results

    def _corrupt(self, example: Example, condition: Condition) -> Example:
        """Add the condition's noise and damage to the example."""
        noise, snr, damage = condition
        if noise and snr is not None:
            example = add_test_noise(example, self.noise(noise), snr, self.seed)
        return Damage.parse(damage).apply(example, self.seed) if damage else example


def _write(
    job: DecodeJob, utterances: Sequence[Utterance], nbest: Hypotheses, store: ExampleStore
) -> None:
    """Write a job's folder.

    A clip is listed as failed if none of its view's streams was readable.
    """
    ids, cased = [each.id for each in utterances], case_of(each.text for each in utterances)
    first, *others = (store.failures[name] for name in VIEWS[job.decoding.streams])
    failed = {key: first[key] for key in ids if all(key in each for each in (first, *others))}
    best = {key: sentences[0] for key, sentences in nbest.items() if sentences}
    words = {
        key: [TimedWord(cased(each.word), each.start, each.end) for each in sentence.words]
        for key, sentence in best.items()
    }
    text = {key: cased(best[key].text) if key in best else "" for key in ids}
    with producing(job.folder, job.stamp) as draft:
        write_table(draft / "text", text)
        if job.decoding.search != "classifier":  # which measures no times
            write_ctm(draft / "ctm", words)
        write_table(draft / "failed", failed)
        write_text(draft / "decoding.json", job.decoding.model_dump_json(indent=2) + "\n")
        write_text(draft / SETTINGS_FILE, job.settings_digest)
        if job.search.nbest > 1 or job.decoding.ranks_words:
            lines = (
                f"{key} {rank} {sentence.score:.4f} {cased(sentence.text)}".rstrip() + "\n"
                for key in sorted(nbest)
                for rank, sentence in enumerate(nbest[key], 1)
            )
            write_text(draft / "nbest", "".join(lines))


def _part_affecting(stream: str, condition: Condition) -> Condition:
    """The part of `condition` that affects `stream`."""
    noise, snr, damage = condition
    if damage and stream not in Damage.parse(damage).streams:
        damage = None
    return Condition(noise, snr, damage) if stream == "audio" else Condition(damage=damage)
