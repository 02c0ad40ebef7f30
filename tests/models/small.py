"""The small configs that between them use every part, each with a few clips."""

import numpy as np
import torch

from avsr.data.batch import collate_streams
from avsr.data.streams import VIEWS
from avsr.models.model import Model
from avsr.text.tokenizer import Tokenizer
from tests import toy

NAMES = sorted(path.stem for path in toy.SCALED.glob("*.yaml"))


def build(name):
    config = toy.scaled_config(name)
    texts = ["go at up by", "by in", "go"]
    examples = [toy.example(text, seed, config.crop) for seed, text in enumerate(texts)]
    examples[1].arrays["found"][3:6] = False
    rng = np.random.default_rng(0)
    for each in examples:
        each.arrays["landmarks"] = rng.normal(0, 20, (len(each), 68, 2)).astype(np.float32)
        each.arrays["units"] = rng.integers(2, size=len(each))
    tokenizer = Tokenizer.fit(config.tokens, texts)
    torch.manual_seed(0)
    model = Model(config, len(tokenizer), config.augment)
    if "audio" in model.streams:
        model.inputs["audio"].fit([collate_streams(examples)["audio"]])
    views = [view for view in VIEWS if set(VIEWS[view]) <= config.model.sources]
    return model, examples, tokenizer, views
