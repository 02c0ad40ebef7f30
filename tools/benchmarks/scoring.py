"""CPU time of `avsr score`, intervals included, against jiwer and sacrebleu on the same files."""

import argparse
import math
import random
import string
import tempfile
import time
from itertools import accumulate
from pathlib import Path

import jiwer
import sacrebleu

from avsr.data.table import write_table
from avsr.score.files import read_transcripts, score_files


def write_corpus(ref: Path, hyp: Path, utterances: int) -> None:
    """Sentences of 3 to 20 words, by Zipf's law from 20,000, with about 15% of them wrong."""
    rng = random.Random(0)
    vocabulary = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8)))
        + rng.choice([""] * 18 + [",", "'s"])
        for _ in range(20_000)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))

    def draw(words: int) -> list[str]:
        return rng.choices(vocabulary, cum_weights=weights, k=words)

    references, hypotheses = {}, {}
    for number in range(utterances):
        said, heard = draw(rng.randint(3, 20)), []
        for word in said:
            heard += draw(rng.choice([0, 1, 1, 1, 2])) if rng.random() < 0.125 else [word]
        references[f"u{number}"], hypotheses[f"u{number}"] = " ".join(said), " ".join(heard)
    write_table(ref, references)
    write_table(hyp, hypotheses)


def ours(ref: Path, hyp: Path) -> tuple[float, float, float]:
    scores = score_files(ref, hyp)
    return scores.wer, scores.cer, scores.bleu


def peers(ref: Path, hyp: Path) -> tuple[float, float, float]:
    _, references, hypotheses = read_transcripts(ref, hyp)
    return (
        100 * jiwer.wer(references, hypotheses),
        100 * jiwer.cer(references, hypotheses),
        sacrebleu.corpus_bleu(hypotheses, [references]).score,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=100_000)
    utterances = parser.parse_args().utterances
    figures, seconds = [], []
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "ref"), Path(folder, "hyp")
        write_corpus(*files, utterances)
        for name, scorer in (("avsr", ours), ("jiwer + sacrebleu", peers)):
            start = time.process_time()
            wer, cer, bleu = scorer(*files)
            seconds.append(time.process_time() - start)
            figures.append((wer, cer, bleu))
            print(f"{name:18} {seconds[-1]:6.2f} s  WER {wer:.4f}  CER {cer:.4f}  BLEU {bleu:.4f}")
    if not all(map(math.isclose, *figures)):
        raise SystemExit("the scores differ")
    print(f"{seconds[1] / seconds[0]:.1f} times as fast on {utterances:,} utterances")


if __name__ == "__main__":
    main()
