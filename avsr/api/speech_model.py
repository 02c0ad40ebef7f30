"""A network with its tokenizer, to train in your own loop or to take features from."""

from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import cast

import torch
from lightning.fabric.utilities import move_data_to_device
from torch import Tensor, nn

from avsr.api.dataset import ClipDataset, FilePath, read_example
from avsr.data.audio_input import AudioInput
from avsr.data.batch import Batch, Stream, collate_streams
from avsr.data.example import Example
from avsr.data.streams import VIEWS, View
from avsr.errors import UserError, suggest
from avsr.io.outputs import replacing_folder
from avsr.models.model import Model
from avsr.models.parts import Frontend
from avsr.recipe.experiment import Experiment
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.saved import SavedModel
from avsr.recognizers.source import find_model
from avsr.text.tokenizer import Tokenizer
from avsr.train.objective import Objective

_STATISTICS_CLIPS = 2000  # the audio's normalisation statistics use this many, as in recipes


class SpeechModel(nn.Module):
    """An ordinary PyTorch module whose `forward` gives the training loss of a batch.

    Make one with `build_model` or `load_model`.

    Attributes:
        network: The frontends, fusion block, encoder and heads.
        tokenizer: Its `tokens` list names the columns of `log_probs`.
        config: The settings that `save` writes.
    """

    def __init__(self, saved: SavedModel) -> None:
        super().__init__()
        self.network, self.tokenizer = saved.model, saved.tokenizer
        self.config, self._grammar, self._words = saved.config, saved.grammar, saved.words

    def collate(self, examples: Sequence[Example]) -> Batch:
        """Pad examples into one batch. Give this to a `DataLoader` as its `collate_fn`."""
        for text in (each.text for each in examples):
            if unknown := [
                x for x in self.config.tokens.units(text) if not self.tokenizer.spell(x)
            ]:
                raise UserError(f"the model's tokens cannot write '{unknown[0]}', in '{text}'")
        return self.network.collate(examples, self.tokenizer)

    def forward(self, batch: Batch) -> Tensor:
        """The weighted sum of the heads' losses, averaged over the trained inputs (v, a, av)."""
        batch = move_data_to_device(batch, self._device)
        return Objective(self.network, self.config.streams)(batch)

    def encode(
        self,
        clips: FilePath | Sequence[Example],
        streams: View | None = None,
        layer: str = "output",
    ) -> Stream:
        """The encoder's features, with one row for each frame of 40 ms.

        Args:
            clips: A video file, or examples of a `ClipDataset`.
            streams: `v` for the lips, `a` for the sound or `av` for both. The default is `av` if
                the model was trained on it, and otherwise its single stream.
            layer: `output` (of the encoder), `fused` (of the fusion block), `encoder.1` and so on,
                or a frontend's name such as `video`.

        Returns:
            The features `x` (B clips, T frames, dim), `lengths` (B,), and the mask `present`
            (B, T), which is false in the padding and where the streams cannot be used.
        """
        streams = streams or max(self.config.streams, key=len)
        if streams not in self.config.streams:
            raise UserError(f"streams '{streams}': {suggest(streams, self.config.streams)}")
        if isinstance(clips, str | PathLike):
            clips = [read_example(clips, self.config)]
        wanted = self.config.model.streams_from(VIEWS[streams])
        if not (inputs := collate_streams(clips, wanted)):
            raise UserError(f"the clips have none of the streams '{streams}'; choose others")
        inputs |= collate_streams(clips, set(self.network.streams) - set(self.network.frontends))
        encoded = self.network(move_data_to_device(inputs, self._device), [streams])
        if layer not in encoded:
            raise UserError(f"layer '{layer}' is unknown; {suggest(layer, encoded)}")
        return encoded[layer]

    def log_probs(self, clips: FilePath | Sequence[Example], streams: View | None = None) -> Tensor:
        """The CTC head's (B, T, tokens) log-probabilities, or a word classifier's (B, tokens).

        The first token is the blank. The arguments are those of `encode`.
        """
        if not (head := self.network.output_head("classifier", "ctc")):
            raise UserError("the model has no CTC or classifier head; use encode for its features")
        return head(self.encode(clips, streams))

    def save(self, folder: FilePath) -> None:
        """Write a saved model, which `avsr.load` and `avsr transcribe --model` read.

        A model that is already in `folder` is kept under a dated name. No language model is
        written, nor any record of the training data, so recipes cannot check for test-set leaks.
        """
        saved = SavedModel(self.config, self.network, self.tokenizer, self._grammar, self._words)
        if Path(folder).exists() and any(Path(folder).iterdir()):
            SavedConfig.read(Path(folder))  # refuses a folder that holds something else
        with replacing_folder(Path(folder), keep_old=True) as temporary:
            saved.save(temporary)

    @property
    def _device(self) -> torch.device:
        return next(self.parameters()).device


def build_model(config: FilePath, dataset: ClipDataset, *overrides: str) -> SpeechModel:
    """A new model in training mode, with its tokens and audio statistics fitted to `dataset`.

    Args:
        config: The name of a shipped config, or a YAML file.
        dataset: The training clips, which must have the config's mouth crop.
        *overrides: Config settings in the form KEY=VALUE, such as `model.encoder.dropout=0.2`.
    """
    experiment = Experiment.named(str(config), overrides)
    settings = experiment.config
    if experiment.is_late_fusion:
        raise UserError(f"{config}: is two models, fused late; build one for each stream")
    read = dataset.config
    if (
        settings.crop != read.crop
        or not settings.model.frontends.keys() <= read.model.frontends.keys()
    ):
        raise UserError(f"{config}: reads other inputs than the dataset has; give both one config")
    tokenizer = Tokenizer.fit(settings.tokens, dataset.texts)
    network = Model(settings, len(tokenizer), source=experiment.source)
    if "audio" in network.inputs:
        rows = range(0, len(dataset), 1 + len(dataset) // _STATISTICS_CLIPS)
        batches = (collate_streams([dataset[row]], ["audio"]) for row in rows)
        cast(AudioInput, network.inputs["audio"]).fit(each["audio"] for each in batches if each)
    for frontend in network.frontends.values():
        cast(Frontend, frontend).load_pretrained()
    words = Counter(word for text in dataset.texts for word in text.split())
    saved_config = SavedConfig.of(settings, streams=experiment.views, search=settings.search)
    return SpeechModel(SavedModel(saved_config, network, tokenizer, words=words))


def load_model(folder: FilePath, allow_plugins: bool = False) -> SpeechModel:
    """A saved model in evaluation mode, on the CPU.

    Args:
        folder: The model's folder, such as `exp/compact/partial/model`, or a name such as `grid`.
        allow_plugins: Whether the model may import the outside code that its config names.
    """
    return SpeechModel(SavedModel.load(find_model(folder), allow_plugins)).eval()
