import pickle
from dataclasses import replace

import numpy as np

from avsr.data.directory import Segment, read_directory, write_directory
from avsr.recipe.dump import Dump
from avsr.recipe.roi import mouth_crops
from tests import toy

STREAMS = {"video", "audio", "landmarks"}


def test_segments_reuse_their_recordings_archives_and_count_in_the_fingerprints(tmp_path):
    layout = toy.prepared(tmp_path, task="words")
    recordings = read_directory(layout.data / "all")
    whole = Dump.of(layout, toy.STANDARD, STREAMS)
    expected, before = whole.store.load(recordings[0]).arrays, toy.snapshot(tmp_path / "dump")
    assert expected.keys() == STREAMS | {"found"}
    fingerprints = [whole.fingerprints]
    for first in (1, 2):
        start, end = first / 25, (first + 6) / 25
        parts = [replace(u, id=f"{u.id}-a", segment=Segment(u.id, start, end)) for u in recordings]
        write_directory(layout.data / "all", parts)
        dump = Dump.of(layout, toy.STANDARD, STREAMS)
        example = dump.store.load(parts[0])
        assert example.speaker == parts[0].speaker
        for name, array in expected.items():
            assert np.array_equal(example.arrays[name], array[first : first + 6])
        assert np.array_equal(
            mouth_crops(layout, toy.STANDARD)[example.id], example.arrays["video"]
        )
        assert dump.fingerprints not in fingerprints
        fingerprints.append(dump.fingerprints)
    assert not toy.rewritten(tmp_path / "dump", before)


def test_a_dump_is_sent_to_workers_without_its_indexes(tmp_path):
    dump = Dump.of(toy.prepared(tmp_path), toy.STANDARD, {"video", "audio"})
    sent = pickle.dumps(dump)
    assert "train0" in dump.store.frames
    assert pickle.dumps(dump) == sent and pickle.loads(sent) == dump
