"""PyTorch datasets of mouth crops, sound and transcripts."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path

from torch.utils.data import Dataset

from avsr.clock import SAMPLES_PER_FRAME
from avsr.console import log
from avsr.data.directory import Utterance
from avsr.data.example import Example
from avsr.data.filtering import filter_utterances
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.models.config import SystemConfig
from avsr.recipe.dump import Dump
from avsr.recipe.experiment import Experiment
from avsr.recipe.layout import Layout

FilePath = str | PathLike[str]


class ClipDataset(Dataset[Example]):
    """Clips with the input streams (video, audio, landmarks) of one config, not augmented.

    Make one with `from_directory` or `from_videos`. Each item is an `Example`, with the fields
    `id`, `text`, `speaker`, `words` (their frames, if known) and `arrays`. The arrays have one row
    for each of the T frames of 40 ms: `video` (T, height, width) uint8 mouth crops, `found` (T,)
    bool for whether the face was found, `audio` (T, 640) float32 samples and, for configs that read
    them, `landmarks` (T, 68, 2). A stream that a clip lacks is left out.

    Attributes:
        config: The config whose crop and streams the clips have.
        texts: The transcript of each clip.
    """

    def __init__(
        self, load: Callable[[int], Example], config: SystemConfig, texts: list[str]
    ) -> None:
        self._load, self.config, self.texts = load, config, texts

    @classmethod
    def from_directory(cls, directory: FilePath, config: FilePath = "compact") -> "ClipDataset":
        """The clips of a data directory that a recipe has prepared, read from its archives.

        Mouth crops and audio that the recipe has not extracted yet are extracted first. Clips that
        cannot be read are left out, with a warning.

        Args:
            directory: A Kaldi-style directory in a recipe's `data/`, such as `data/main/train`.
            config: The name of a shipped config, or a YAML file.
        """
        folder, settings = Path(directory).absolute(), Experiment.named(str(config)).config
        data = next((each for each in folder.parents if (each / "corpus.json").is_file()), None)
        if data is None:
            raise UserError(f"{directory}: not a set of a prepared corpus; run avsr prepare first")
        streams = set(settings.model.frontends)
        store = Dump.of(Layout(data.parent), settings.crop, streams).store
        clips, failed = filter_utterances(Utterances.read(folder), store, streams)
        if failed:
            log.warning("%s: %d clips are left out, such as %s", folder, len(failed), min(failed))
        return cls(_Stored(clips, store.load), settings, clips.texts())

    @classmethod
    def from_videos(
        cls, transcripts: Mapping[FilePath, str], config: FilePath = "compact"
    ) -> "ClipDataset":
        """Crop the speaker's mouth in each video now, and keep the clips in memory.

        Args:
            transcripts: What is said in each video file. The text is used as it is written.
            config: The name of a shipped config, or a YAML file.
        """
        settings = Experiment.named(str(config)).config
        examples = [read_example(path, settings, text) for path, text in transcripts.items()]
        return cls(examples.__getitem__, settings, list(transcripts.values()))

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: int) -> Example:
        return self._load(index)


class _Stored:
    """Loads a clip by its position. Unlike a lambda, it can be sent to a loader's workers."""

    def __init__(self, clips: Sequence[Utterance], load: Callable[[Utterance], Example]) -> None:
        self._clips, self._load = clips, load

    def __call__(self, index: int) -> Example:
        return self._load(self._clips[index])


def read_example(video: FilePath, config: SystemConfig, text: str = "") -> Example:
    """Read one video's model inputs. If the speaker's face is uncertain, only audio is kept."""
    from avsr.face.clip import read_clip, read_points

    clip, streams, arrays = read_clip(Path(video), config.crop), config.model.frontends, {}
    for warning in clip.warnings:
        log.warning("%s", warning)
    if clip.found.any() and not clip.doubt and streams.keys() - {"audio"}:
        arrays["found"] = clip.found
        if "video" in streams:
            arrays["video"] = clip.mouth
        if "landmarks" in streams:
            arrays["landmarks"] = read_points(Path(video), clip.landmarks, clip.anchors)
    if clip.has_audio and "audio" in streams:
        arrays["audio"] = clip.audio.reshape(-1, SAMPLES_PER_FRAME)
    if not arrays:
        raise UserError(f"{video}: has none of the model's streams ({', '.join(streams)})")
    return Example(Path(video).stem, arrays, text)
