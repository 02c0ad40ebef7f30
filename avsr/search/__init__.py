"""From a network's outputs to tokens and their times."""
