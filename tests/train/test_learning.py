import numpy as np
import pytest
import torch

from avsr.data.streams import VIEWS
from avsr.models.model import Model
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import TrainConfig
from avsr.train.objective import Objective
from avsr.train.optimizer import make_optimizer, make_schedule
from tests import toy

STEPS = 150
TEXTS = ["go at", "up by", "go in", "up at"]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(path.stem, marks=() if path.stem == "compact" else pytest.mark.slow)
        for path in sorted(toy.SCALED.glob("*.yaml"))
    ],
)
def test_each_design_overfits_a_few_clips_and_reads_them_once_saved(name, tmp_path):
    config = toy.scaled_config(name)
    classifies = config.model.classifies_words
    texts = toy.WORDS[:4] if classifies else TEXTS
    examples = [toy.example(text, seed, config.crop) for seed, text in enumerate(texts)]
    for each in examples:  # what the lips show, as landmarks and as clusters
        shown = each.arrays["video"].reshape(len(each), -1)[
            :, :: 1 + each.arrays["video"][0].size // 137
        ]
        points = np.resize(shown.T, (136, len(each))).T.reshape(-1, 68, 2)
        each.arrays.update(landmarks=points.astype(np.float32) / 10, units=shown[:, 0] // 64)
    tokenizer = Tokenizer.fit(config.tokens, texts)
    views = [view for view in VIEWS if set(VIEWS[view]) <= config.model.sources]
    torch.manual_seed(0)
    model, settings = Model(config, len(tokenizer)), TrainConfig(learning_rate=0.015, warmup=0.1)
    batch = model.collate(examples, tokenizer)
    if "audio" in batch.streams:
        model.inputs["audio"].fit([batch.streams["audio"]])
    optimizer = make_optimizer(model, settings)
    schedule = make_schedule(optimizer, STEPS, settings)
    for _ in range(STEPS):
        optimizer.zero_grad()
        Objective(model, views)(batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 2)
        optimizer.step()
        schedule.step()

    search = config.search.model_copy(update={"spelling": False, "precision": "fp32"})
    SavedModel(SavedConfig.of(config, streams=views), model, tokenizer).save(tmp_path)
    recognizer = NeuralRecognizer(SavedModel.load(tmp_path), search, torch.device("cpu"))
    for view in views:
        found = recognizer.recognize(examples, view)
        assert [" ".join(word.word for word in words) for words in found] == texts, view
