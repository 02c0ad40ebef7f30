import pytest
import torch

from avsr.data.batch import collate
from avsr.data.streams import VIEWS
from avsr.models.model import Model
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.recognizer import Recognizer
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import TrainConfig
from avsr.train.objective import weighted_loss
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
    examples = [toy.example(text, seed, config.crop) for seed, text in enumerate(TEXTS)]
    tokenizer = Tokenizer.fit(config.tokens, TEXTS)
    batch = collate(examples, tokenizer)
    streams = {name: batch.streams[name] for name in config.model.frontends}
    views = [view for view in VIEWS if set(VIEWS[view]) <= streams.keys()]
    torch.manual_seed(0)
    model = Model(config, len(tokenizer))
    if "audio" in streams:
        model.inputs["audio"].fit([streams["audio"]])
    optimizer = make_optimizer(model, TrainConfig(learning_rate=0.015))
    schedule = make_schedule(optimizer, STEPS, 0.1)
    for _ in range(STEPS):
        optimizer.zero_grad()
        weighted_loss(model, model(streams, views), batch.targets).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 2)
        optimizer.step()
        schedule.step()

    search = config.search.model_copy(update={"spelling": False, "precision": "fp32"})
    SavedModel(SavedConfig.of(config, streams=views), model, tokenizer).save(tmp_path)
    recognizer = Recognizer(SavedModel.load(tmp_path), search, torch.device("cpu"))
    for view in views:
        found = recognizer.recognize(examples, view)
        assert [" ".join(word.word for word in words) for words in found] == TEXTS, view
