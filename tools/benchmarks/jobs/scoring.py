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
from avsr.workflows.layout import Decoding, Layout
from tools.benchmarks.bench import Bench
from tools.benchmarks.table import Reference, Row
from tools.benchmarks.timing import AVSR, avsr, output_of

_SPEAKERS = 4
_PEER = """
import json, sys, jiwer, sacrebleu
said, heard = ([x.partition(" ")[2].strip() for x in open(path)] for path in sys.argv[1:])
wer, cer = 100 * jiwer.wer(said, heard), 100 * jiwer.cer(said, heard)
print(json.dumps({"wer": wer, "cer": cer, "bleu": sacrebleu.corpus_bleu(heard, [said]).score}))
"""


def rows(bench: Bench) -> Iterator[Row]:
    for utterances in bench.sizes(250, 100_000):
        layout, size = Layout(bench.work / f"scored_{utterances}"), f"{utterances:,} utterances"
        files = _write_experiment(layout, utterances, random.Random(bench.seed))
        timing, ours = output_of(AVSR, "score", *files, "--json")
        peer_timing, theirs = output_of(sys.executable, "-c", _PEER, *files)
        for key, value in json.loads(theirs).items():
            assert math.isclose(json.loads(ours)[key], value), f"{key} differs from the peer's"
        peer = Reference("jiwer and sacrebleu", peer_timing)
        yield Row("`avsr score`", size, timing, peer)
        yield Row("`avsr report`", size, avsr("report", "--out", layout.out, "--tag", "x"), peer)
        yield Row("`avsr compare`", size, avsr("compare", "x", "x", "--out", layout.out), peer)


def _write_experiment(layout: Layout, utterances: int, rng: random.Random) -> tuple[Path, Path]:
    """As stage 4 leaves it, with one decoding. Returns the references and the hypotheses."""
    references, hypotheses = _sentences(utterances, rng)
    split = Split(name="all", protocols=["test"], comparable=False, note="Made up.")
    Manifest(corpus="sentences", synthetic=True, splits=[split]).write(layout.data)
    test_set, decoded = layout.test_set("all", "test"), layout.experiment("x") / "all/decode/v"
    write_table(test_set / "text", references)
    write_table(test_set / "utt2spk", {key: key.partition("_")[0] for key in references})
    write_table(decoded / "text", hypotheses)
    write_table(decoded / "failed", {})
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
    write_text(decoded / "decoding.json", decoding.model_dump_json())
    return test_set / "text", decoded / "text"


def _sentences(count: int, rng: random.Random) -> tuple[dict[str, str], dict[str, str]]:
    """Of 3 to 20 words, by Zipf's law from 20,000, and the same with about 15% of them wrong."""
    endings = [""] * 18 + [",", "'s"]
    vocabulary = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) + rng.choice(endings)
        for _ in range(20_000)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))

    def draw(words: int) -> list[str]:
        return rng.choices(vocabulary, cum_weights=weights, k=words)

    references, hypotheses = {}, {}
    for number in range(count):
        key, said, heard = f"s{number % _SPEAKERS}_{number}", draw(rng.randint(3, 20)), []
        for word in said:
            heard += draw(rng.choice([0, 1, 1, 1, 2])) if rng.random() < 0.125 else [word]
        references[key], hypotheses[key] = " ".join(said), " ".join(heard)
    return references, hypotheses
