"""CER, WER and BLEU of a set of utterances, with 95% intervals."""

import math
from dataclasses import dataclass

import numpy as np

from avsr.score import counts as column
from avsr.score.bootstrap import Interval, resample, widen_to_wilson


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
    bleu_signature: str  # the settings with which sacrebleu gives the same, as it writes them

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


def format_interval(interval: Interval, decimals: int) -> str:
    """Format an interval, rounded outwards so that a narrow one never looks like a point."""
    scale = 10**decimals
    low, high = (round(end * scale, 6) for end in interval)
    return f"({math.floor(low) / scale:.{decimals}f}-{math.ceil(high) / scale:.{decimals}f})"


def score(counts: np.ndarray, unspaced: bool = False) -> Scores:
    """Compute the scores from rows of `counts.count`, which must have had the same `unspaced`."""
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
    """(columns, ...) -> (4, ...): WER, CER, BLEU and unigram precision."""
    divisors = np.maximum(totals, 1)
    return np.stack(
        [
            100 * totals[column.WORD_ERRORS].sum(0) / divisors[column.WORDS],
            100 * totals[column.CHARACTER_ERRORS] / divisors[column.CHARACTERS],
            100
            * _bleu(
                totals[column.MATCHED_NGRAMS],
                totals[column.HYPOTHESIS_NGRAMS],
                totals[column.TOKENS],
            ),
            100 * totals[column.MATCHED_NGRAMS.start] / divisors[column.HYPOTHESIS_NGRAMS.start],
        ]
    )


def _bleu(matched: np.ndarray, proposed: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """sacrebleu's default corpus BLEU, for all the resamples at once."""
    defined = (matched[0] > 0) & (proposed[-1] > 0)
    proposed = np.maximum(proposed, 1)
    # NIST's smoothing: the k-th order with no match counts as having 1 / 2**k.
    smoothed = np.where(matched > 0, matched, 0.5 ** np.cumsum(matched == 0, axis=0))
    brevity = np.minimum(1 - tokens / proposed[0], 0)
    return defined * np.exp(brevity + np.log(smoothed / proposed).mean(0))
