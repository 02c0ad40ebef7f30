"""The scores of a test set, with 95% intervals: WER, CER and BLEU, or top-k accuracy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from avsr.score import counts as column
from avsr.score.bootstrap import Interval, resample, sum_by_unit, widen_to_wilson

TOPS = (1, 3, 5, 10)  # the values of k in top-k accuracy


@dataclass(frozen=True)
class Scores:
    """Corpus-level scores, in percent. `errors` and its three kinds are numbers of words."""

    wer: float
    cer: float
    bleu: float
    unigram_precision: float
    wer_interval: Interval
    cer_interval: Interval
    bleu_interval: Interval
    unigram_precision_interval: Interval
    utterances: int
    words: int
    errors: int
    substitutions: int
    deletions: int
    insertions: int
    characters: int
    character_errors: int
    bleu_signature: str  # sacrebleu's signature of the settings that reproduce `bleu`

    def summary(self) -> str:
        """The scores as the lines that `avsr score` prints."""
        kinds = (
            f"{self.substitutions} substituted, {self.deletions} deleted, "
            f"{self.insertions} inserted"
        )
        letters = f"{self.character_errors} of {self.characters} characters"
        lines = [
            ("WER", self.wer, self.wer_interval, f"{self.errors} of {self.words} words: {kinds}"),
            ("CER", self.cer, self.cer_interval, letters),
            ("BLEU", self.bleu, self.bleu_interval, self.bleu_signature),
            ("Unigram precision", self.unigram_precision, self.unigram_precision_interval, ""),
        ]
        return f"Utterances: {self.utterances}. In percent, with 95% intervals.\n" + "\n".join(
            f"{name:17} {rate:6.2f} {format_interval(interval, 2):15} {detail}".rstrip()
            for name, rate, interval, detail in lines
        )


@dataclass(frozen=True)
class Accuracy:
    """Accuracies on isolated words, in percent. A model that does not rank words has only top-1."""

    top1: float
    top3: float | None
    top5: float | None
    top10: float | None
    top1_interval: Interval
    top3_interval: Interval | None
    top5_interval: Interval | None
    top10_interval: Interval | None
    utterances: int
    errors: int  # clips whose best word is wrong

    @property
    def rate(self) -> float:
        return self.top1

    @property
    def interval(self) -> Interval:
        return self.top1_interval


def format_interval(interval: Interval, decimals: int) -> str:
    """Format an interval, rounded outwards so that a narrow one never looks like a point."""
    scale = 10**decimals
    low, high = (round(end * scale, 6) for end in interval)
    return f"({math.floor(low) / scale:.{decimals}f}-{math.ceil(high) / scale:.{decimals}f})"


def score(counts: np.ndarray, unspaced: bool = False) -> Scores:
    """Compute the scores from the (utterances, columns) array of `avsr.score.counts.count`.

    `unspaced` marks a script without spaces, such as Chinese, and must be what `count` was given.
    """
    total = counts.sum(0)
    rates = _rates(total)
    resampled = _rates(resample(counts))
    trials = total[[column.WORDS, column.CHARACTERS, column.TOKENS, column.HYPOTHESIS_NGRAMS.start]]
    lows, highs = np.percentile(resampled, [2.5, 97.5], axis=1)
    wer, cer, bleu, precision = rates.tolist()
    intervals = list(map(widen_to_wilson, rates, trials, lows, highs))
    return Scores(
        wer=wer,
        cer=cer,
        bleu=bleu,
        unigram_precision=precision,
        wer_interval=intervals[0],
        cer_interval=intervals[1],
        bleu_interval=intervals[2],
        unigram_precision_interval=intervals[3],
        utterances=len(counts),
        words=int(total[column.WORDS]),
        errors=int(total[column.WORD_ERRORS].sum()),
        substitutions=int(total[column.SUBSTITUTIONS]),
        deletions=int(total[column.DELETIONS]),
        insertions=int(total[column.INSERTIONS]),
        characters=int(total[column.CHARACTERS]),
        character_errors=int(total[column.CHARACTER_ERRORS]),
        bleu_signature=f"nrefs:1|case:mixed|eff:no|tok:{'char' if unspaced else '13a'}|smooth:exp",
    )


def _rates(totals: np.ndarray) -> np.ndarray:
    """WER, CER, BLEU and unigram precision, as (4, ...), from (columns, ...) summed counts."""
    divisors = np.maximum(totals, 1)
    wer = 100 * totals[column.WORD_ERRORS].sum(0) / divisors[column.WORDS]
    cer = 100 * totals[column.CHARACTER_ERRORS] / divisors[column.CHARACTERS]
    matched, hypothesis_ngrams = totals[column.MATCHED_NGRAMS], totals[column.HYPOTHESIS_NGRAMS]
    bleu = 100 * _bleu(matched, hypothesis_ngrams, totals[column.TOKENS])
    return np.stack([wer, cer, bleu, 100 * matched[0] / np.maximum(hypothesis_ngrams[0], 1)])


def _bleu(matched: np.ndarray, hypothesis_ngrams: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """sacrebleu's default corpus BLEU, for all the resamples at once."""
    defined = (matched[0] > 0) & (hypothesis_ngrams[-1] > 0)
    hypothesis_ngrams = np.maximum(hypothesis_ngrams, 1)
    # NIST's smoothing: the k-th order with no match counts as having 1 / 2**k.
    smoothed = np.where(matched > 0, matched, 0.5 ** np.cumsum(matched == 0, axis=0))
    brevity = np.minimum(1 - tokens / hypothesis_ngrams[0], 0)
    return defined * np.exp(brevity + np.log(smoothed / hypothesis_ngrams).mean(0))


def hits(labels: Sequence[str], nbest: Sequence[Sequence[str]], tops: Sequence[int]) -> np.ndarray:
    """(clips, tops): 1 where the label is among the k best words, for each k in `tops`."""
    pairs = zip(labels, nbest, strict=True)
    ranks = [words.index(label) if label in words else np.inf for label, words in pairs]
    return (np.array(ranks)[:, None] < tops).astype(np.int64)


def accuracy(right: np.ndarray, recordings: np.ndarray) -> Accuracy:
    """Accuracies from `hits`, which was computed for top-1 alone or for all of `TOPS`.

    `recordings` names the video that each clip was cut from. The bootstrap resamples whole videos.
    """
    clips = len(right)
    *hit_sums, sizes = resample(
        sum_by_unit(np.column_stack([right, np.ones(clips, int)]), recordings)
    )
    figures: dict[str, Any] = {f"top{top}{key}": None for top in TOPS for key in ("", "_interval")}
    for top, total, resampled in zip(TOPS, right.sum(0).tolist(), hit_sums, strict=False):
        rate, ends = 100 * total / clips, np.percentile(100 * resampled / sizes, [2.5, 97.5])
        figures |= {f"top{top}": rate, f"top{top}_interval": widen_to_wilson(rate, clips, *ends)}
    return Accuracy(**figures, utterances=clips, errors=clips - int(right[:, 0].sum()))
