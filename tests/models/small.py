"""The small configs that between them use every part, each with a few clips."""

import numpy as np
import torch

from avsr.data.batch import collate_streams
from avsr.data.config import AugmentConfig
from avsr.data.streams import VIEWS
from avsr.models.model import Model
from avsr.models.parts import Decoder
from avsr.text.tokenizer import Tokenizer
from tests import toy

NAMES = sorted(path.stem for path in toy.SCALED.glob("*.yaml"))
AUGMENT = AugmentConfig(
    mixup=0.4, shift=1, zoom=0.1, flip=True, cutout=0.2, frequency_mask=0.2, out_of_step=0.5
)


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
    model = Model(config, len(tokenizer))
    if "audio" in model.streams:
        model.inputs["audio"].fit([collate_streams(examples)["audio"]])
    views = [view for view in VIEWS if set(VIEWS[view]) <= config.model.sources]
    return model, examples, tokenizer, views


def evaluated(name):
    """A model in evaluation mode whose batch statistics are not neutral, with a batch for it."""
    model, examples, tokenizer, views = build(name)
    batch = model.collate(examples, tokenizer)
    with torch.no_grad():
        model(batch.streams, views)
    return model.eval(), batch, views


@torch.no_grad()
def outputs(model, batch, views):
    """The final encoding, each head's loss, and the first search step of each decoder."""
    encoded = model(batch.streams, views[-1:])
    results = {"output": encoded["output"].zeroed()}
    for key, head in model.heads.items():
        stream = encoded[model.config.heads[key].reads]
        results[key] = head.loss(stream, batch.targets_of(key))
        if isinstance(head, Decoder):
            tokens = torch.full((len(stream.x), 4), head.end)
            results[f"{key}.step"], _ = head.step(tokens, tokens * 0, head.start(stream))
    return results
