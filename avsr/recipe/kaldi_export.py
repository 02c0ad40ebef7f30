"""`avsr features --kaldi`: features and data directories that Kaldi and ESPnet can read."""

from dataclasses import replace
from pathlib import Path

from avsr.clock import SAMPLE_RATE
from avsr.console import log
from avsr.data.archive import append_array
from avsr.data.directory import read_directory, write_directory
from avsr.data.example import as_pcm
from avsr.data.table import read_table, write_table
from avsr.face.spec import CropSpec
from avsr.io.cache import cached, stored_fingerprint
from avsr.models.config import SystemConfig
from avsr.recipe.dump import Dump
from avsr.recipe.layout import Layout


def export_for_kaldi(layout: Layout, config: SystemConfig) -> None:
    """Write the config's audio features, and copies of the data directories that list them."""
    _write_data_directories(layout, write_features(layout, config))


def write_features(layout: Layout, config: SystemConfig) -> Path:
    """Write unaugmented audio features as Kaldi matrices. Returns the path of `feats.scp`."""
    from avsr.data.audio_input import AudioInput
    from avsr.data.batch import collate_streams

    folder = (layout.out / "dump" / "kaldi").resolve()
    dump = Dump.of(layout, config.crop, {"audio"})
    result = cached(folder, version=1, inputs=[folder, config.audio, dump.fingerprints])
    if not result.is_current:
        audio, entries = AudioInput(config.audio), {}
        audio.fit([])
        with result.writing() as draft, (draft / "feats.ark").open("wb") as ark:
            for each in read_directory(layout.data / "all"):
                if each.id in dump.store.sounds:
                    samples = collate_streams([dump.store.load(each)])["audio"]
                    matrix = audio.features(samples)[0].flatten(0, 1).numpy()
                    offset = append_array(ark, each.id, matrix, as_matrix=True)
                    entries[each.id] = f"{folder / 'feats.ark'}:{offset}"
            write_table(draft / "feats.scp", entries)
    log.info("features for Kaldi and ESPnet: %s", folder / "feats.scp")
    return folder / "feats.scp"


def _write_data_directories(layout: Layout, features: Path) -> None:
    """Write `dump/kaldi_data`: a WAV file for each clip, and data directories with `feats.scp`."""
    from scipy.io import wavfile

    folder = (layout.out / "dump" / "kaldi_data").resolve()
    dump = Dump.of(layout, CropSpec(), {"audio"})
    inputs = folder, stored_fingerprint(layout.data), stored_fingerprint(features.parent)
    if not (result := cached(folder, version=1, inputs=inputs)).is_current:
        matrices, clips, durations = read_table(features), {}, {}
        with result.writing() as draft:
            (draft / "wav").mkdir()
            for number, each in enumerate(read_directory(layout.data / "all")):
                if each.id in matrices:
                    name, samples = f"wav/{number}.wav", as_pcm(dump.store.samples(each.id))
                    wavfile.write(draft / name, SAMPLE_RATE, samples)
                    clips[each.id] = replace(each, video=folder / name, audio=None, segment=None)
                    durations[folder / name] = len(samples) / SAMPLE_RATE
            for table in layout.data.rglob("spk2utt"):
                target = draft / table.parent.relative_to(layout.data)
                ids = [key for key in read_table(table.with_name("utt2spk")) if key in clips]
                write_directory(target, (clips[key] for key in ids), durations)
                write_table(target / "feats.scp", {key: matrices[key] for key in ids})
                (target / "video.scp").unlink()
    log.info("data directories for Kaldi and ESPnet: %s", folder)
