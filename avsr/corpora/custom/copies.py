"""Finding clips that come from the same recording, or are re-encoded copies of one another.

To find copies, a cheap search proposes a few pairs for each clip, and only those are compared frame
by frame. A `Span` is a range of frames in a file. Its `Fingerprint` covers the first seconds:
`motion` is the brightness of `CELLS` grid cells over the face in each frame, `loudness` is each
frame's amplitude, and `signs` holds the signs of the downsampled waveform.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations

import numpy as np
from rapidfuzz.distance import Indel

from avsr.corpora.custom.collection import Entry
from avsr.corpora.custom.fingerprints import CELLS, MAX_FRAMES, SIGNS_PER_FRAME, Fingerprint, Span
from avsr.corpora.custom.paths import fold_name, is_video

Copy = tuple[Entry, Entry]
Group = list[Entry]  # the clips of one recording, and of its copies

# Correlation thresholds (see docs/splits.md). Short clips agree more easily by chance, so each
# threshold has two values, for the two lengths in frames below, and is interpolated between them.
_SHORT_AND_LONG = 30, 60
_SAME_MOTION = 0.92, 0.84
_SAME_SOUND = 0.55, 0.45
_SIMILAR_MOTION = 0.3  # is enough where the sound is the same, as after heavy compression

_SAME_TEXT = 0.6  # the share of characters that two transcripts of one recording have in common

_MIN_FRAMES = 10  # a clip with fewer non-zero motion frames matches nothing
_CHANGE_FRAMES = 4  # the lag of brightness differences; 1 would miss copies at other frame rates
_MIN_OVERLAP = 0.75  # of the shorter clip
_LENGTH_TOLERANCE = 5  # frames; containers pad a clip differently
_SMALL_GROUP = 12  # up to so many clips of one text are all compared, whatever their lengths
_NEIGHBOURS, _SUMMARY_SIZE, _MIN_SIMILARITY = 2, 256, 0.3
_BLOCK = 512  # rows of the similarity matrix that are held at once


def sources(entries: Sequence[Entry], copies: Iterable[Copy] = ()) -> list[Group]:
    """Group the clips by the recording that they come from.

    Files belong together if they name the same source, have the same bytes, differ only in their
    extension, or hold a pair of `copies`.
    """
    from scipy.cluster.hierarchy import DisjointSet

    links: list[tuple[object, object]] = [
        (first.recording.content, second.recording.content) for first, second in copies
    ]
    for each in entries:
        links.append((each.recording.content, each.clip.video.with_suffix("")))
        if source := fold_name(each.clip.source):
            stem = source.rpartition(".")[0] if is_video(source) else source
            links.append((each.recording.content, ("source", stem)))
    connected = DisjointSet(chain(*links))
    for link in links:
        connected.merge(*link)
    groups = defaultdict(list)
    for each in entries:
        groups[connected[each.recording.content]].append(each)
    return list(groups.values())


def spans_to_compare(entries: Sequence[Entry]) -> list[Span]:
    """Return the start of every file, and each clip whose text also occurs in another file."""
    readable = [each for each in entries if each.seconds]
    if len({each.utterance.video for each in readable}) < 2:
        return []
    repeated = (span for spans in _by_text(readable) for span in spans)
    return list(dict.fromkeys([*map(Span.of_file, readable), *repeated]))


def find_copies(entries: Sequence[Entry], fingerprints: Mapping[Span, Fingerprint]) -> list[Copy]:
    """Return the pairs of clips in different files that show the same footage."""
    clips: dict[Span, list[Entry]] = defaultdict(list)
    files: dict[Span, list[Entry]] = defaultdict(list)
    for each in (x for x in entries if x.seconds):
        clips[Span.of(each)].append(each)
        files[Span.of_file(each)].append(each)
    spans = spans_to_compare(entries)
    numbers = {span: number for number, span in enumerate(spans)}
    features, lengths = [fingerprints[x] for x in spans], np.array([x.frames for x in spans])
    candidates = {
        *_nearest(_summaries(features, _coarse_motion), lengths),
        *_nearest(_summaries(features, _loudness_changes), lengths),
    }
    for group in _by_text(entries):
        if len(group) <= _SMALL_GROUP:
            candidates.update(combinations(sorted(numbers[span] for span in group), 2))

    copies: dict[frozenset[str], Copy] = {}
    for first, second in ((spans[a], spans[b]) for a, b in sorted(candidates)):
        if first.video != second.video and is_copy(fingerprints[first], fingerprints[second]):
            pairs = [(a, b) for a in clips.get(first, ()) for b in clips.get(second, ())]
            if abs(first.frames - second.frames) <= _LENGTH_TOLERANCE:
                pairs += _simultaneous(files.get(first, []), files.get(second, []))
            if min(first.frames, second.frames) > 2 * MAX_FRAMES and _texts_differ(pairs):
                continue  # only the start was compared, and that may be a shared title sequence
            for a, b in pairs:
                copies.setdefault(frozenset((a.utterance.id, b.utterance.id)), (a, b))
    return list(copies.values())


def _texts_differ(pairs: Sequence[Copy]) -> bool:
    """Whether the two sides of `pairs` are transcripts of different speech.

    Transcripts that cover different amounts of time prove nothing, since one may be an excerpt.
    """
    texts, seconds = [], []
    for side in (0, 1):
        clips = {pair[side].utterance.id: pair[side] for pair in pairs}.values()
        texts.append(" ".join(x.utterance.text for x in sorted(clips, key=lambda x: x.start)))
        seconds.append(sum(each.seconds for each in clips))
    comparable = all(map(str.strip, texts)) and min(seconds) >= _MIN_OVERLAP * max(seconds)
    return comparable and Indel.normalized_similarity(*texts) < _SAME_TEXT


def is_copy(first: Fingerprint, second: Fingerprint) -> bool:
    """Whether two clips have the same motion, or similar motion and the same waveform."""
    motion = motion_correlation(first, second)
    frames = min(len(first.motion), len(second.motion)) // CELLS
    same_motion, same_sound = (
        np.interp(frames, _SHORT_AND_LONG, x) for x in (_SAME_MOTION, _SAME_SOUND)
    )
    if motion > same_motion:
        return True
    return motion > _SIMILAR_MOTION and bool(sound_correlation(first, second) > same_sound)


def motion_correlation(first: Fingerprint, second: Fingerprint) -> float:
    """The correlation of two clips' movement, at the offset in time where it is highest.

    It is the mean of two: that of the cells' brightness, which survives compression, and that of
    its changes, which tells apart separate recordings of the same phrase.
    """
    a, b = (each.motion.reshape(-1, CELLS).astype(np.float32) for each in (first, second))
    if min(a.any(1).sum(), b.any(1).sum()) < _MIN_FRAMES:
        return 0
    changes = (each[_CHANGE_FRAMES:] - each[:-_CHANGE_FRAMES] for each in (a, b))
    both = _cross_correlation(a, b)[_CHANGE_FRAMES:-_CHANGE_FRAMES] + _cross_correlation(*changes)
    return float(both.max() / 2)


def _cross_correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Correlate two (frames, CELLS) arrays at each offset; -1 where they overlap too little."""
    offsets = (np.arange(len(a))[:, None] - np.arange(len(b)) + len(b) - 1).ravel()
    products = np.bincount(offsets, (a @ b.T).ravel())
    ones_a, ones_b = np.ones(len(a)), np.ones(len(b))
    power_a = np.convolve(np.square(a).sum(1), ones_b)
    power_b = np.convolve(ones_a, np.square(b).sum(1)[::-1])
    enough = np.convolve(ones_a, ones_b) >= _MIN_OVERLAP * min(len(a), len(b))
    return np.where(enough, products / np.sqrt(power_a * power_b + 1), -1)


def sound_correlation(first: Fingerprint, second: Fingerprint) -> float:
    """The peak of the waveforms' cross-correlation, less the highest one at any distant offset.

    A hum or a held note correlates at many offsets, so it scores nothing.
    """
    if not (first.loudness.any() and second.loudness.any()):
        return 0
    a, b = _waveform(first), _waveform(second)
    size = 2 * MAX_FRAMES * SIGNS_PER_FRAME
    correlations = np.abs(np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size).conj()))
    correlations = np.roll(correlations, -int(correlations.argmax()))
    return float(correlations[0] - correlations[SIGNS_PER_FRAME:-SIGNS_PER_FRAME].max())


def _waveform(fingerprint: Fingerprint) -> np.ndarray:
    """Reconstruct a rough waveform from the signs and the loudness, with unit L2 norm."""
    signs = 2.0 * np.unpackbits(fingerprint.signs) - 1
    waveform = signs * fingerprint.loudness.repeat(SIGNS_PER_FRAME)
    return waveform / np.linalg.norm(waveform)


def _by_text(entries: Iterable[Entry]) -> list[list[Span]]:
    """The spans of each text that occurs in more than one file."""
    groups: dict[str, dict[Span, None]] = defaultdict(dict)
    for each in entries:
        if each.seconds and each.utterance.text:
            groups[each.utterance.text][Span.of(each)] = None
    return [list(spans) for spans in groups.values() if len({x.video for x in spans}) > 1]


def _simultaneous(first: list[Entry], second: list[Entry]) -> list[Copy]:
    """The clips of a file and of its copy that overlap in time."""
    others = [Span.of(each) for each in second]
    starts, lengths = np.array([(x.first, x.frames) for x in others]).reshape(-1, 2).T
    pairs = []
    for each, span in ((x, Span.of(x)) for x in first):
        shared = np.minimum(starts + lengths, span.first + span.frames) - starts.clip(span.first)
        pairs += [(each, second[at]) for at in np.flatnonzero(shared > _LENGTH_TOLERANCE)]
    return pairs


def _coarse_motion(fingerprint: Fingerprint) -> np.ndarray:
    """Changes between blocks of four frames, to which an offset of a frame hardly matters."""
    motion = np.pad(fingerprint.motion, (0, MAX_FRAMES * CELLS - len(fingerprint.motion)))
    return np.diff(motion.reshape(-1, 4, CELLS).sum(1), axis=0).ravel()


def _loudness_changes(fingerprint: Fingerprint) -> np.ndarray:
    loudness = np.pad(fingerprint.loudness, (0, MAX_FRAMES - len(fingerprint.loudness))) ** 0.5
    return loudness[2:] - loudness[:-2]


def _summaries(
    fingerprints: Sequence[Fingerprint], describe: Callable[[Fingerprint], np.ndarray]
) -> np.ndarray:
    """One unit vector for each fingerprint: `describe`'s output, randomly projected if long."""
    rows, projection = [], None
    for at in range(0, len(fingerprints), _BLOCK):
        block = np.array([describe(each) for each in fingerprints[at : at + _BLOCK]], np.float32)
        if block.shape[1] > _SUMMARY_SIZE:
            if projection is None:
                shape = block.shape[1], _SUMMARY_SIZE
                projection = np.random.default_rng(0).standard_normal(shape, np.float32)
            block = block @ projection
        rows.append(block / (np.linalg.norm(block, axis=1, keepdims=True) + 1e-6))
    return np.vstack(rows) if rows else np.zeros((0, 0))


def _nearest(summaries: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pair each row with its most similar earlier rows, among those of about the same length."""
    order = lengths.argsort(kind="stable")
    summaries, lengths = summaries[order], lengths[order]
    firsts = lengths.searchsorted(lengths - _LENGTH_TOLERANCE)
    for start in range(0, len(order), _BLOCK):
        rows, low = np.arange(start, min(start + _BLOCK, len(order))), firsts[start]
        similarities = summaries[rows] @ summaries[low : rows[-1] + 1].T
        for row, scores in zip(rows, similarities, strict=True):
            earlier = scores[firsts[row] - low : row - low]
            for _ in range(min(_NEIGHBOURS, len(earlier))):
                if earlier[best := earlier.argmax()] > _MIN_SIMILARITY:
                    a, b = sorted((int(order[firsts[row] + best]), int(order[row])))
                    yield a, b
                earlier[best] = -1
