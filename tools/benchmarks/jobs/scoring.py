"""Scores, the report and a comparison, beside jiwer and sacrebleu on the same sentences."""

import json
import math
import random
import string
import sys
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from avsr.data.manifest import Manifest, Split
from avsr.data.table import write_table
from avsr.face.spec import CropSpec
from avsr.files import write_text
from avsr.io.cache import Cached
from avsr.recipe.layout import Decoding, Layout
from tools.benchmarks.bench import Bench
from tools.benchmarks.table import Reference, Row
from tools.benchmarks.timing import AVSR, avsr, output_of, python

_SPEAKERS = 4
_READING = """
import json, sys, jiwer
said, *heard = ([x.partition(" ")[2].strip() for x in open(path)] for path in sys.argv[1:])
"""
_SCORES = """
import sacrebleu
wer, cer = 100 * jiwer.wer(said, *heard), 100 * jiwer.cer(said, *heard)
print(json.dumps({"wer": wer, "cer": cer, "bleu": sacrebleu.corpus_bleu(*heard, [said]).score}))
"""
_WERS = "for each in heard: jiwer.wer(said, each)"


def rows(bench: Bench) -> Iterator[Row]:
    for utterances in bench.sizes(250, 100_000):
        layout, size = Layout(bench.work / f"scored_{utterances}"), f"{utterances:,} utterances"
        *files, other = _write_experiments(layout, utterances, random.Random(bench.seed))
        timing, ours = output_of(AVSR, "score", *files, "--json")
        peer_timing, theirs = output_of(sys.executable, "-c", _READING + _SCORES, *files)
        for key, value in json.loads(theirs).items():
            assert math.isclose(json.loads(ours)[key], value), f"{key} differs from the peer's"
        peer = Reference("jiwer and sacrebleu", peer_timing)
        yield Row("`avsr score`", size, timing, peer)
        yield Row("`avsr report`", size, avsr("report", "--out", layout.out, "--tag", "x"), peer)
        peer = Reference("jiwer, for the two WERs", python(_READING + _WERS, *files, other))
        yield Row("`avsr compare`", size, avsr("compare", "x", "y", "--out", layout.out), peer)


def _write_experiments(layout: Layout, utterances: int, rng: random.Random) -> list[Path]:
    """`x` and `y` as stage 4 leaves them. Returns the references, then each one's hypotheses."""
    references, *hypotheses = _sentences(utterances, rng)
    split = Split(name="all", protocols=["test"], comparable=False, note="Made up.")
    Manifest(corpus="sentences", synthetic=True, splits=[split]).write(layout.data)
    test_set = layout.test_set("all", "test")
    write_table(test_set / "text", references)
    write_table(test_set / "utt2spk", {key: key.partition("_")[0] for key in references})
    decoding = Decoding(
        split="all",
        protocol="test",
        streams="v",
        snr=None,
        condition="clean",
        search="greedy",
        default_search=True,
        crop=CropSpec(),
        model_stamp=None,
        data_stamp=None,
    )
    folders = [layout.experiment(tag) / "all/decode/v" for tag in "xy"]
    for folder, heard in zip(folders, hypotheses, strict=True):
        write_table(folder / "text", heard)
        write_table(folder / "failed", {})
        write_text(folder / "decoding.json", decoding.model_dump_json())
        Cached(folder, "made up").mark_finished()
    return [folder / "text" for folder in (test_set, *folders)]


def _sentences(count: int, rng: random.Random) -> list[dict[str, str]]:
    """Of 3 to 20 words, by Zipf's law from 20,000; then twice with about 15% of them wrong."""
    endings = [""] * 18 + [",", "'s"]
    vocabulary = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) + rng.choice(endings)
        for _ in range(20_000)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))

    def draw(words: int) -> list[str]:
        return rng.choices(vocabulary, cum_weights=weights, k=words)

    def misheard(sentence: str) -> str:
        heard = []
        for word in sentence.split():
            heard += draw(rng.choice([0, 1, 1, 1, 2])) if rng.random() < 0.125 else [word]
        return " ".join(heard)

    said = {f"s{n % _SPEAKERS}_{n}": " ".join(draw(rng.randint(3, 20))) for n in range(count)}
    return [said, *({key: misheard(text) for key, text in said.items()} for _ in range(2))]
