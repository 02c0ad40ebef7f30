"""Long-form transcription with Whisper, including sound that may or may not be speech.

Chunks are joined into packs, each of which fits Whisper's 30-second window. Hallucinations are
filtered out, and speech that Whisper skipped is decoded again.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from avsr.clock import FPS
from avsr.console import log
from avsr.data.example import Example
from avsr.recognizers.base import Segment
from avsr.recognizers.chunk import Chunk
from avsr.recognizers.whisper.hallucinations import is_too_fast, repeats_itself, spoken_sentences
from avsr.recognizers.whisper.packing import PackedChunks, pack_chunks
from avsr.search.word_times import Word, between_pauses, confidence, gaps_between, middle_frame

# A segment is marked as uncertain if the mean confidence of its words is below a threshold. The
# first applies in clear speech (see `Chunk.is_clear`), and the second elsewhere.
_SURE, _SURE_IN_NOISE = 0.4, 0.7
_SURE_ON_RETRY = 0.4  # a sentence from a retry is kept only with at least this mean confidence

_LIKELY_VOICE = 0.7  # a frame with at least this probability of a voice is likely speech
_NO_SPEECH = 0.5  # if Whisper's probability of no speech is higher, gaps do not split a pack
_RETRIES = 2
# A gap is decoded again if it holds at least this many frames of likely speech. The first number
# applies if no words were found in the chunk, and the second if some were.
_MIN_GAP_SPEECH, _MIN_GAP_SPEECH_BESIDE_WORDS = 15, 25
# A pack of over 10 s is decoded again in halves if one gap holds 2 s of likely speech.
_SHORT_PACK, _SENTENCE = 10 * FPS, 2 * FPS
_MOST_SPLITS = 3  # times that a pack is halved


class DecodingResult(NamedTuple):
    """Whisper's output for some sound, before any decision on whether it is speech."""

    words: list[Word]
    no_speech: float  # the model's probability that there is none
    unfinished: bool = False  # decoding was stopped in a loop, or at the token limit


Decode = Callable[[Sequence[Example]], list[DecodingResult]]


def transcribe_chunks(
    decode: Decode, chunks: Sequence[Chunk], retry: Decode
) -> list[list[Segment]]:
    """The segments of each chunk. `retry` decodes the short gaps that `decode` left."""
    found = _spoken_words(decode, chunks)
    # Whisper may stop early or skip a voice, and yet recognize it at the start of its input.
    waiting, new_words = list(enumerate(chunks)), list(found)
    for _ in range(_RETRIES):
        if not any(new_words):
            break
        waiting = [
            (at, gap)
            for (at, chunk), words in zip(waiting, new_words, strict=True)
            for gap in _skipped_gaps(chunk, words)
        ]
        new_words = _spoken_words(retry, [gap for _, gap in waiting], _SURE_ON_RETRY)
        for (at, _), words in zip(waiting, new_words, strict=True):
            found[at] = sorted(found[at] + words, key=middle_frame)
    return [
        [
            Segment.of(
                run,
                streams="a",  # audio only
                uncertain=confidence(run) < (_SURE if chunk.is_clear(run) else _SURE_IN_NOISE),
            )
            for run in between_pauses(words)
        ]
        for chunk, words in zip(chunks, found, strict=True)
    ]


def _spoken_words(decode: Decode, chunks: Sequence[Chunk], minimum: float = 0) -> list[list[Word]]:
    """Each chunk's words, from the sentences with a mean confidence of at least `minimum`."""
    # Adjacent chunks overlap, so two packs may hold the same word. A chunk therefore takes words
    # only from its own pack.
    found: list[list[Word]] = [[] for _ in chunks]
    for pack, result in _decode_packs(decode, pack_chunks(chunks), _MOST_SPLITS):
        words = [pack.placed(each) for each in result.words]
        for sentence in spoken_sentences(words, result.no_speech, pack.voice_during):
            if confidence(sentence) >= minimum:
                for at in pack.members:
                    own_frames = chunks[at].own_frames
                    found[at] += [x for x in sentence if int(middle_frame(x)) in own_frames]
    return found


def _decode_packs(
    decode: Decode, packs: list[PackedChunks], splits: int
) -> Iterator[tuple[PackedChunks, DecodingResult]]:
    """Decode the packs, and split one that seems wrong into halves, up to `splits` times."""
    results = decode([each.example for each in packs])
    for pack, result in zip(packs, results, strict=True):
        if splits and _needs_splitting(pack, result) and (halves := pack.halves()):
            yield from _decode_packs(decode, halves, splits - 1)
        else:
            if result.unfinished and result.words and pack.speech.any():
                start, end = pack.frames[[0, -1]] / FPS
                log.warning(
                    "Whisper did not finish at %.0f-%.0f s; words may be missing", start, end
                )
            yield pack, result


def _needs_splitting(pack: PackedChunks, result: DecodingResult) -> bool:
    """Whether Whisper may have miscounted a repeated phrase, or skipped a whole sentence."""
    if result.unfinished or repeats_itself(result.words):
        return True
    if is_too_fast(result.words, len(pack.frames) / FPS):
        return True
    if len(pack.frames) <= _SHORT_PACK or result.no_speech > _NO_SPEECH:
        return False
    gaps = gaps_between(result.words, 0, len(pack.frames))
    return any((pack.voice[slice(*gap)] >= _LIKELY_VOICE).sum() >= _SENTENCE for gap in gaps)


def _skipped_gaps(chunk: Chunk, words: list[Word]) -> list[Chunk]:
    """The gaps between the words that hold enough likely speech to be decoded again."""
    gaps = [
        chunk.part(*gap)
        for gap in gaps_between(words, chunk.own_frames.start, chunk.own_frames.stop)
    ]
    minimum = _MIN_GAP_SPEECH_BESIDE_WORDS if words else _MIN_GAP_SPEECH
    return [gap for gap in gaps if (gap.voice_probability >= _LIKELY_VOICE).sum() >= minimum]
