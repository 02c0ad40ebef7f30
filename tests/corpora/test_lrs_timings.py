"""Transcripts, and cutting at pauses."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.corpora.lrs.timings import LONGEST_FRAMES, PackedWords, WordTimes, cut_at_pauses
from avsr.corpora.lrs.transcripts import HEADER, parse_transcript
from avsr.data.directory import TimedWord


def table_of(pauses_and_lengths):
    table, now = WordTimes([], [], []), 0
    for number, (pause, length) in enumerate(pauses_and_lengths):
        table.words.append(f"W{number}")
        table.starts.append(now + pause)
        table.ends.append(now := now + pause + length)
    return table


PAUSES = st.sampled_from([0, 0, 10, 30, 90, 450, 20_000])


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(st.tuples(PAUSES, st.integers(0, 3000)), min_size=1, max_size=60))
def test_every_word_lies_whole_in_one_piece(timings):
    table = table_of(timings)
    pieces = list(cut_at_pauses(table))
    assert [at for piece in pieces for at in piece.words] == list(range(len(timings)))
    for piece in pieces:
        begin, end = piece.frames.start * 40, piece.frames.stop * 40
        assert begin >= 0 and 0 < len(piece.frames) <= LONGEST_FRAMES
        own = []
        for at, (word, start, stop) in enumerate(zip(*table, strict=True)):
            if at in piece.words:
                assert begin <= start and stop <= end
                own.append(TimedWord(word, (start - begin) / 1000, (stop - begin) / 1000))
            else:  # where two words touch, both pieces have the frame that they share
                assert min(stop, end) - max(start, begin) <= 40
        packed = PackedWords.of(table, piece)
        assert (list(packed), len(packed), packed[-1]) == (own, len(own), own[-1])


def test_the_cut_is_at_the_longest_pause_that_leaves_no_scrap():
    timings = [(50, 450)] * 40
    timings[1], timings[20] = (900, 450), (300, 450)
    assert [each.words for each in cut_at_pauses(table_of(timings))] == [range(20), range(20, 40)]


def test_a_word_too_long_for_any_piece_is_in_none():
    pieces = cut_at_pauses(table_of([(0, 500), (0, 17_000), (0, 500)]))
    assert [each.words for each in pieces] == [range(1), range(2, 3)]


def test_marks_are_not_words_and_become_pauses():
    rows = "{NS} 0 0.1 1\nIT'S 0.1 0.52 3.5\n{LG} 0.5 1.0 2\nso\t1.0\t1.31\t-1\nON 1.3 2 1\n"
    words, table = parse_transcript(f"Text:  {{NS}} IT'S{{LG}} so ON\nConf:  4\n\n{HEADER}\n{rows}")
    assert words == ["IT'S", "SO", "ON"]
    assert table == WordTimes(words, [100, 1000, 1300], [520, 1300, 2000])


@pytest.mark.parametrize(
    "rows", ["", "A 0 1", "A x 1 1", "A 2 1 1", "A 1 2 1\nB 0 1 1", "A 0 nan 1", "A 0 inf 1"]
)
def test_a_damaged_table_is_not_used(rows):
    assert parse_transcript(f"Text:  A\n\n{HEADER}\n{rows}") == (["A"], None)
