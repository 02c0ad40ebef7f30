"""Late fusion: one search over the weighted scores of a video model and an audio model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

import torch

from avsr.data.batch import BOUNDARY, Stream
from avsr.data.example import Example
from avsr.data.streams import VIEWS, View, source_of
from avsr.recognizers.config import FusedConfig
from avsr.recognizers.neural.base import SavedRecognizer, Sentence
from avsr.recognizers.neural.recognizer import NeuralRecognizer, usable_search
from avsr.recognizers.saved import SavedModel
from avsr.search.config import HEAD_KINDS, SearchConfig
from avsr.search.late_fusion import (
    MAX_IGNORED_GAP,
    ModelOutput,
    drop_incomplete_streams,
    fused_search,
)
from avsr.search.word_times import Word

_VIEWS: dict[str, View] = {"audio": "a", "video": "v"}


class LateFusionRecognizer(SavedRecognizer[dict[str, Stream]]):
    """Combines two separately trained models. A clip that lacks a modality uses only one of them.

    The audio model's scores have the weight `audio_weight`, and the video model's the rest.
    """

    config: FusedConfig

    def __init__(
        self, config: FusedConfig, video: NeuralRecognizer, audio: NeuralRecognizer
    ) -> None:
        self.config, self.audio_weight = config, config.audio_weight
        self.video, self.audio = video, audio
        self._by_source = {"audio": audio, "video": video}
        self.search, self.grammar = audio.search, audio.grammar
        self.batch_frames = audio.batch_frames
        self.heads = tuple(kind for kind in HEAD_KINDS if kind in video.heads + audio.heads)

    @classmethod
    def of(
        cls,
        config: FusedConfig,
        video: SavedModel,
        audio: SavedModel,
        search: SearchConfig,
        device: torch.device,
    ) -> Self:
        """The recognizer of two saved models. It shares their tensors, so they must not change."""
        search = usable_search(search, config.readers, bool(audio.lm))
        return cls(config, *(NeuralRecognizer(x, search, device, True) for x in (video, audio)))

    def with_search(self, search: SearchConfig, free_speech: bool = False) -> Self:
        search = usable_search(search, self.heads, bool(self.audio.lm))
        video, audio = (each.with_search(search, free_speech) for each in (self.video, self.audio))
        return type(self)(self.config, video, audio)

    def embed(self, examples: Sequence[Example], sources: Iterable[str]) -> dict[str, Stream]:
        embedded: dict[str, Stream] = {}
        for source in set(map(source_of, sources)):
            embedded |= self._by_source[source].embed(examples, [source])
        return embedded

    def encode(self, embedded: dict[str, Stream], view: View) -> dict[str, Stream]:
        """The encoder output of each model whose input is in the clips and in `view` (v, a, av)."""
        outputs = {}
        for source in VIEWS[view]:
            own = {k: x for k, x in embedded.items() if k == BOUNDARY or source_of(k) == source}
            if own.keys() - {BOUNDARY}:
                outputs[source] = self._by_source[source].encode(own, _VIEWS[source])
        return outputs

    def decode(self, encoded: dict[str, Stream]) -> list[list[Sentence]]:
        if len(encoded) == 1:
            [(source, output)] = encoded.items()
            return self._by_source[source].decode(output)
        audio, video = encoded["audio"], encoded["video"]
        if not all(x.searcher.ctc or x.searcher.self_decoding for x in (self.audio, self.video)):
            audio, video = drop_incomplete_streams(audio, video)
        # Clips are searched together if they lack the same stream, or have gaps in the same ones.
        groups: dict[tuple[bool | None, ...], list[int]] = defaultdict(list)
        for row, gaps in enumerate(zip(_has_gaps(audio), _has_gaps(video), strict=True)):
            groups[gaps].append(row)

        results = [list[Sentence]() for _ in audio.lengths]
        for (audio_gaps, video_gaps), rows in groups.items():
            heard, seen = (Stream(*(each[rows] for each in output)) for output in (audio, video))
            if audio_gaps is None:
                found = self.video.decode(seen)
            elif video_gaps is None:
                found = self.audio.decode(heard)
            else:
                found = self._decode_both(heard, seen, audio_gaps, video_gaps)
            for row, sentences in zip(rows, found, strict=True):
                results[row] = sentences
        return results

    def _decode_both(
        self, audio: Stream, video: Stream, audio_gaps: bool, video_gaps: bool
    ) -> list[list[Sentence]]:
        with (self.video if self.audio.is_small else self.audio).inference():
            outputs = {
                self.audio: ModelOutput.of(
                    self.audio.searcher, self.audio_weight, audio, audio_gaps
                ),
                self.video: ModelOutput.of(
                    self.video.searcher, 1 - self.audio_weight, video, video_gaps
                ),
            }
            # Word times come from the model that has CTC, then no gaps, then the larger weight.
            aligner, own = max(
                outputs.items(),
                key=lambda x: (x[1].ctc is not None, not x[1].has_gaps, x[1].weight),
            )
            return aligner.timed_sentences(fused_search(*outputs.values()), own.output, own.ctc)

    def align(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        """Force-align with the audio model. For video alone, the word lists are empty."""
        return self.audio.align(examples, "a") if view != "v" else [[] for _ in examples]


def _has_gaps(output: Stream) -> list[bool | None]:
    """For each clip, whether over `MAX_IGNORED_GAP` frames are missing; None if all of them are."""
    counts = zip(output.present.sum(1).tolist(), output.lengths.tolist(), strict=True)
    return [present + MAX_IGNORED_GAP < length if present else None for present, length in counts]
