"""Copies of the data directories with WAV files, which Kaldi's and ESPnet's programs can decode."""

import wave
from dataclasses import replace
from pathlib import Path

from avsr.clock import SAMPLE_RATE
from avsr.console import log
from avsr.data.directory import read_directory, write_directory
from avsr.data.table import read_table, write_table
from avsr.face.spec import CropSpec
from avsr.io.stages import fingerprint, producing, stamp_of
from avsr.recipe.dump import Dump
from avsr.recipe.layout import Layout
from avsr.recipe.sound import as_pcm


def export_data_directories(layout: Layout, features: Path) -> None:
    """Write `dump/kaldi_data`, with a WAV file for each clip and each set's part of `features`."""
    folder = (layout.out / "dump" / "kaldi_data").resolve()
    dump = Dump.of(layout, CropSpec(), {"audio"})
    stamp = fingerprint(folder, stamp_of(layout.data), stamp_of(features.parent))
    if stamp_of(folder) != stamp:
        matrices, clips, durations = read_table(features), {}, {}
        with producing(folder, stamp) as draft:
            (draft / "wav").mkdir()
            for number, each in enumerate(read_directory(layout.data / "all")):
                if each.id in matrices:
                    name, samples = f"wav/{number}.wav", as_pcm(dump.store.samples(each.id))
                    _write_wav(draft / name, samples.tobytes())
                    clips[each.id] = replace(each, video=folder / name, audio=None, segment=None)
                    durations[folder / name] = len(samples) / SAMPLE_RATE
            for table in layout.data.rglob("spk2utt"):
                target = draft / table.parent.relative_to(layout.data)
                ids = [key for key in read_table(table.with_name("utt2spk")) if key in clips]
                write_directory(target, (clips[key] for key in ids), durations)
                write_table(target / "feats.scp", {key: matrices[key] for key in ids})
                (target / "video.scp").unlink()
    log.info("data directories for Kaldi and ESPnet: %s", folder)


def _write_wav(path: Path, samples: bytes) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(samples)
