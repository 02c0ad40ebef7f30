"""Error rates, BLEU, their intervals, confusions, and the report."""
