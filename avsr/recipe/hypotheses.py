"""Running a model over test sets, and writing its hypotheses. One pass over the data runs all jobs.

A job is one view (video, audio or both), condition (noise, or damage such as a covered mouth) and
search configuration. `dump` holds the archives of the extracted inputs.

The hypotheses of each batch are appended to a journal file, so that an interrupted run resumes.
On a CPU, the batches are shared among independent processes of one thread each. Threads would wait
for one another at every small operator, and so stall beside any other busy program.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, cached_property, partial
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
from avsr.data.noise import Noise, add_test_noise, load_test_example
from avsr.data.streams import VIEWS, View
from avsr.data.table import write_table
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.json_lines import append_line, read_lines
from avsr.models.device import choose_device
from avsr.parallel import (
    Share,
    in_cluster_job,
    one_gpu,
    run_jobs,
    run_shares,
    usable_cores,
    usable_memory,
)
from avsr.recipe.decode_jobs import SETTINGS_FILE, DecodeJob, DecodeOptions
from avsr.recipe.dump import Dump
from avsr.recipe.inference import batches_by_length
from avsr.recognizers.loading import load_saved
from avsr.recognizers.neural.base import SavedRecognizer, Sentence
from avsr.recognizers.training_record import TrainingRecord
from avsr.score.condition import Condition
from avsr.search.config import SearchConfig
from avsr.text.scripts import case_of

Hypotheses = dict[str, list[Sentence]]  # the n-best list of each utterance
Results = dict[str, Hypotheses]  # by `DecodeJob.key`

_JOURNAL_LINE = TypeAdapter(Results, config={"ser_json_inf_nan": "constants"})

# The unit of work is one frame, decoded greedily for one job by a model of `_SMALL_MODEL` bytes.
_WORK_PER_PROCESS = 80_000  # with less, a process would spend most of its time importing torch
_SMALL_MODEL, _LARGE_MODEL = 4e6, 20e6  # bytes of weights
_SMALL_PROCESS, _LARGE_PROCESS = 0.7e9, 3e9  # bytes of memory, apart from the weights


class DecodeSet(NamedTuple):
    """The utterances of a test set, or of one batch, and the jobs to run on them."""

    utterances: Sequence[Utterance]
    jobs: Sequence[DecodeJob]

    def is_decoded(self, results: Results) -> bool:
        return all(x.id in results[job.key] for job in self.jobs for x in self.utterances)


def decode_sets(
    sets: Sequence[DecodeSet], model: Path, dump: Dump, noise_set: Path, options: DecodeOptions
) -> None:
    """Decode `sets` and write each job's folder. Babble comes from `noise_set`.

    The batches do not depend on the number of cores or GPUs, or on interruptions.
    """
    store, folder = dump.store, sets[0].jobs[0].result.folder.parent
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
    work = partial(_decode_share, model, dump, noise_set, options)
    run_shares(work, [x for x in batches if not x.is_decoded(results)], options.gpus, options.tasks)
    journals = list(folder.glob(".journal*"))
    results = _read_journals(journals)
    if not all(batch.is_decoded(results) for batch in batches):
        raise UserError(f"{folder}: the hypotheses of some clips were lost; rerun to decode them")
    for utterances, jobs in sets:
        for job in jobs:
            _write(job, utterances, results[job.key], store)
    for journal in journals:
        journal.unlink()


def _read_journals(journals: Iterable[Path]) -> Results:
    """Join the results of all batches. The clips of a damaged line are decoded again."""
    results: Results = defaultdict(dict)
    for journal in journals:
        for line in read_lines(journal, _JOURNAL_LINE):
            for key, hypotheses in line.items():
                results[key] |= hypotheses
    return results


def _decode_share(
    model: Path, dump: Dump, noise_set: Path, options: DecodeOptions, share: Share[DecodeSet]
) -> None:
    """Decode the batches of one GPU, Slurm task or CPU machine, and append to its journal."""
    number, batches = share
    journal = batches[0].jobs[0].result.folder.with_name(f".journal_{number}")
    done = _read_journals([journal])  # results from before Slurm restarted this job
    pending = [batch for batch in batches if not batch.is_decoded(done)]
    device = choose_device(one_gpu(options.gpus))
    if device.type == "cuda":
        torch.cuda.set_device(number % torch.cuda.device_count())
    processes, threads = 1, torch.get_num_threads()
    if device.type == "cpu":
        cores = usable_cores()
        if options.tasks and not in_cluster_job():
            cores = min(cores, options.tasks)
        processes, threads = _processes_and_threads(pending, model, dump.store, cores)
    search = batches[0].jobs[0].search
    decoder = TestSetDecoder(model, search, dump, noise_set, options, device, threads)
    bar = progress("decoding", sum(len(batch.utterances) for batch in pending))
    # The GPUs of one machine share a terminal, so only the first shows progress.
    with bar if number == 0 or in_cluster_job() else nullcontext(lambda _: None) as advance:
        for results in run_jobs(decoder, pending, processes):
            append_line(journal, _JOURNAL_LINE, results)
            advance(max(map(len, results.values())))


def _processes_and_threads(
    batches: Sequence[DecodeSet], model: Path, store: ExampleStore, cores: int
) -> tuple[int, int]:
    """The number of processes (one per core, if work and memory allow) and of threads in each.

    Spare cores become threads only for a large model, whose operators are slow enough to gain.
    """
    size = sum(file.stat().st_size for file in model.rglob("*.safetensors"))
    if not size:  # the folder only names a Whisper, which uses every core by itself
        return 1, cores
    work = sum(
        sum(store.frames[clip.id] for clip in clips)
        * sum(max(size / _SMALL_MODEL, job.search.beam) for job in jobs)
        for clips, jobs in batches
    )
    is_large = size > _LARGE_MODEL
    memory = (_LARGE_PROCESS if is_large else _SMALL_PROCESS) + 2 * size
    most = min(cores, len(batches), work // _WORK_PER_PROCESS, usable_memory() // memory)
    processes = max(1, int(most))
    return processes, cores // processes if is_large else 1


@dataclass
class TestSetDecoder:
    """Decodes batches with one saved model, which each process loads for its first batch."""

    model: Path
    search: SearchConfig
    dump: Dump
    noise_set: Path
    options: DecodeOptions
    device: torch.device
    threads: int

    def __call__(self, batch: DecodeSet) -> Results:
        threads_before = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            return self.decode(*batch)
        finally:
            torch.set_num_threads(threads_before)

    @cached_property
    def recognizer(self) -> Callable[[SearchConfig], SavedRecognizer]:
        """Gives the recognizer for a search. All of them share one network."""
        loaded = load_saved(self.model, self.search, self.device, self.options.allow_plugins)
        if loaded.config.readers != loaded.heads:  # the jobs' names relied on `readers`
            raise UserError(
                f"{self.model / 'config.yaml'}: 'readers' does not match the heads; "
                f"write 'readers: [{', '.join(loaded.heads)}]'"
            )
        return cache(loaded.with_search)

    @cached_property
    def noise(self) -> Callable[[str], Noise]:
        """Gives a noise by its name."""
        noises, trained_on = self.options.conditions.noises, TrainingRecord.read(self.model).noises
        return cache(lambda name: noises[name].load(self.dump.store, self.noise_set, trained_on))

    def decode(self, utterances: Sequence[Utterance], jobs: Sequence[DecodeJob]) -> Results:
        """Run all `jobs` on one batch. Jobs with the same input share the frontend's output."""
        examples = [load_test_example(self.dump.store, each) for each in utterances]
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
                nbest = (
                    self.recognizer(job.search).decode(output) if output else [[] for _ in examples]
                )
                results[job.key] = dict(zip((x.id for x in utterances), nbest, strict=True))
        return results

    def _corrupt(self, example: Example, condition: Condition) -> Example:
        """Add the condition's noise and damage to the example."""
        noise, snr, damage = condition
        if noise and snr is not None:
            example = add_test_noise(example, self.noise(noise), snr, self.options.seed)
        return Damage.parse(damage).apply(example, self.options.seed) if damage else example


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
    with job.result.writing() as draft:
        write_table(draft / "text", text)
        if not job.decoding.ranks_words:  # a word classifier gives no word timings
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
