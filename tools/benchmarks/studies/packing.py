"""A prepared `--out` folder as one small file, to carry to a machine with a GPU.

The 1,170 GRID clips of the benchmark take gigabytes in `dump/`, and hundreds of megabytes even with
`--compress`. Here each kind of crop is stored as one H.264 video, and the audio as one Opus file.
Both are lossy, so say so beside any figure. Unpacking needs OpenCV and soundfile, but not PyAV.
"""

import json
import shutil
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import soundfile

from avsr.clock import FPS, SAMPLE_RATE
from avsr.data.archive import Archive, write_archive, writing
from avsr.data.example import as_pcm
from avsr.io.cache import Cached, fingerprint, stored_fingerprint
from avsr.recipe.layout import Layout

_TABLES = ("utt2num_frames", "failed")
_CRF = "23"  # H.264's quality; larger is worse
_OPUS_COMPRESSION = 0.93  # about 24 kbit/s


def pack(layout: Layout, archives: Iterable[Path], file: Path) -> None:
    """Write `data/` and these folders of `dump/` to the zip file `file`."""
    with TemporaryDirectory() as scratch:
        shutil.copytree(layout.data, Layout(Path(scratch)).data)
        for folder in archives:
            (packed := Path(scratch, "packed", folder.name)).mkdir(parents=True)
            for name in _TABLES:
                shutil.copy(folder / name, packed)
            # The copy is not equal to the original, so it gets a fingerprint of its own.
            Cached(packed, fingerprint("packed", stored_fingerprint(folder))).mark_finished()
            (_pack_audio if folder == layout.audio else _pack_crops)(folder, packed)
        shutil.make_archive(str(file.with_suffix("")), "zip", scratch)


def unpack(file: Path, layout: Layout) -> None:
    """Make a new folder from `file`, ready for stages 3 to 5."""
    with TemporaryDirectory() as scratch:
        shutil.unpack_archive(file, scratch, "zip")
        for packed in Path(scratch, "packed").iterdir():
            folder = layout.audio.with_name(packed.name)
            with Cached(folder, str(stored_fingerprint(packed))).writing() as draft:
                for name in _TABLES:
                    shutil.copy(packed / name, draft)
                (_unpack_audio if folder == layout.audio else _unpack_crops)(packed, draft)
        shutil.copytree(Layout(Path(scratch)).data, layout.data)


def _pack_crops(folder: Path, packed: Path) -> None:
    import av

    crops, found = Archive(folder / "mouth.scp"), Archive(folder / "found.scp")
    first = next(iter(crops.values()))[0]
    _save_index(packed, crops, (len(found[key]) for key in crops))
    np.savez(packed / "frames", found=np.concatenate([found[key] for key in crops]), first=first)
    with av.open(str(packed / "crops.mp4"), "w") as file:
        video = file.add_stream("libx264", FPS, {"crf": _CRF})
        video.height, video.width = first.shape[:2]
        for clip in crops.values():
            for picture in clip:
                frame = av.VideoFrame.from_ndarray(picture, "rgb24" if first.ndim == 3 else "gray")
                file.mux(video.encode(frame))
        file.mux(video.encode(None))


def _unpack_crops(packed: Path, folder: Path) -> None:
    frames, lengths = np.load(packed / "frames.npz"), _load_index(packed)
    conversion = cv2.COLOR_BGR2RGB if frames["first"].ndim == 3 else cv2.COLOR_BGR2GRAY
    pictures = (cv2.cvtColor(each, conversion) for each in _pictures(packed / "crops.mp4"))
    with writing(folder / "mouth.scp") as add:
        for key, length in lengths.items():
            add(key, np.stack(list(islice(pictures, length))))
    write_archive(folder / "found.scp", _split(frames["found"], lengths))


def _pictures(video: Path) -> Iterator[np.ndarray]:
    capture = cv2.VideoCapture(str(video))
    while (result := capture.read())[0]:
        yield result[1]


def _pack_audio(folder: Path, packed: Path) -> None:
    clips = Archive(folder / "audio.scp")
    _save_index(packed, clips, map(len, clips.values()))
    with soundfile.SoundFile(
        packed / "audio.ogg", "w", SAMPLE_RATE, 1, "OPUS", compression_level=_OPUS_COMPRESSION
    ) as file:
        for samples in clips.values():
            file.write(samples)


def _unpack_audio(packed: Path, folder: Path) -> None:
    # As floats, since a decoded peak may exceed the range of 16 bits.
    samples, _ = soundfile.read(packed / "audio.ogg", dtype="float32")
    write_archive(folder / "audio.scp", _split(as_pcm(samples), _load_index(packed)))


def _save_index(packed: Path, keys: Iterable[str], lengths: Iterable[int]) -> None:
    """Record the clips' ids and lengths, in the order in which they are joined."""
    (packed / "index.json").write_text(json.dumps(dict(zip(keys, lengths, strict=True))))


def _load_index(packed: Path) -> dict[str, int]:
    return json.loads((packed / "index.json").read_text())


def _split(joined: np.ndarray, lengths: dict[str, int]) -> dict[str, np.ndarray]:
    ends = np.cumsum(list(lengths.values()))
    return dict(zip(lengths, np.split(joined, ends)[:-1], strict=True))
