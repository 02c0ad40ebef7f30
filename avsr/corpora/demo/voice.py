"""The demo corpus's formant synthesiser: glottal pulses and noise, filtered frame by frame."""

import numpy as np

from avsr.clock import SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.corpora.demo.script import ClipPlan, interpolate_targets

_HOP = 160
_WINDOW = np.sin(np.pi * (np.arange(2 * _HOP) + 0.5) / (2 * _HOP))  # its squares overlap-add to 1
_HERTZ = np.fft.rfftfreq(2 * _HOP, 1 / SAMPLE_RATE)


def speak(take: ClipPlan) -> np.ndarray:
    """Synthesise the timed phones of one planned clip at 16 kHz, 640 samples per video frame."""
    random = np.random.default_rng(take.seed)
    length = take.frames * SAMPLES_PER_FRAME
    times = np.arange(length // _HOP + 1) * _HOP / SAMPLE_RATE
    targets = [phone.phoneme.sound for phone in take.phones]
    voice, frication, f1, f2, f3, centre = interpolate_targets(
        take.phones, targets, times, hold=0.7
    ).T[:, :, None]
    for phoneme, start, end in take.phones:
        if phoneme.stop:
            closure = (start - 0.01 < times) & (times < start + 0.45 * (end - start))
            voice[closure] *= 0.3
            frication[closure] = 0

    hertz = _HERTZ / (take.speaker.formant_scale * random.uniform(0.98, 1.02))
    tract = _peak(hertz, f1, 70) + 0.7 * _peak(hertz, f2, 90) + 0.4 * _peak(hertz, f3, 120)
    voiced = _spectra(_pulses(length, take.speaker.pitch * random.uniform(0.93, 1.07)))
    noise = _spectra(random.standard_normal(length))
    spectra = voiced * voice * tract + noise * 0.25 * frication * _peak(
        hertz, centre, 0.15 * centre
    )

    pieces = np.fft.irfft(spectra) * _WINDOW
    samples = (pieces[:-1, _HOP:] + pieces[1:, :_HOP]).ravel()
    samples *= random.uniform(0.4, 0.7) / np.abs(samples).max()
    return samples + 0.001 * random.standard_normal(length)


def _peak(hertz: np.ndarray, centre: np.ndarray, half_width: np.ndarray | float) -> np.ndarray:
    return 1 / (1 + ((hertz - centre) / half_width) ** 2)


def _pulses(length: int, pitch: float) -> np.ndarray:
    """A pulse train of about unit power whose pitch falls over the sentence."""
    cycles = np.cumsum(pitch * np.linspace(1.1, 0.9, length)) / SAMPLE_RATE
    return np.diff(np.floor(cycles), prepend=0) * np.sqrt(SAMPLE_RATE / pitch)


def _spectra(samples: np.ndarray) -> np.ndarray:
    """(frames, frequencies), with frame i centred on sample i * _HOP."""
    halves = np.pad(samples, _HOP).reshape(-1, _HOP)
    return np.fft.rfft(np.hstack([halves[:-1], halves[1:]]) * _WINDOW)
