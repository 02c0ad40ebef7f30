"""Error rates of transcripts that are held in memory."""

from collections.abc import Sequence

from avsr.errors import UserError
from avsr.score.counts import count
from avsr.score.scores import Scores, score
from avsr.text.scripts import is_unspaced


def score_texts(references: Sequence[str], hypotheses: Sequence[str]) -> Scores:
    """WER, CER and BLEU in percent, with 95% confidence intervals. The texts are not normalised.

    Args:
        references: What was said in each utterance.
        hypotheses: What was recognised, in the same order.
    """
    if isinstance(references, str) or isinstance(hypotheses, str):
        raise UserError("give a list of references and a list of hypotheses, not single strings")
    if len(references) != len(hypotheses):
        raise UserError(f"there are {len(references)} references but {len(hypotheses)} hypotheses")
    if not any(text.split() for text in references):
        raise UserError("the references have no words, so there is no error rate")
    unspaced = is_unspaced(list(references))
    return score(count(list(references), list(hypotheses), unspaced), unspaced)
