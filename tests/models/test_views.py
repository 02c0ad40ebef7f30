import torch

from avsr.data.augment.features import draw_audio_delays
from avsr.data.batch import Stream
from avsr.models.model import apply_view


def stream(*rows, length=None):
    present = torch.tensor([[mark == "x" for mark in row] for row in rows])
    frames = torch.arange(present.shape[1]).expand_as(present)[..., None].float()
    return Stream(frames, torch.full((len(rows),), length or present.shape[1]), present)


def marks(stream):
    return ["".join(".x"[each] for each in row) for row in stream.present.tolist()]


def test_a_gap_in_the_sound_is_absent_only_where_the_lips_can_stand_in():
    streams = {
        "video": stream("xx.x.", "xxxx.", length=4),
        "audio": stream("x..x.", ".....", length=4),
    }
    assert marks(apply_view("av", streams)["audio"]) == ["x.xx.", "....."]
    assert marks(apply_view("a", streams)["audio"]) == ["xxxx.", "....."]
    assert (
        marks(apply_view("v", streams)["audio"])
        == marks(apply_view("a", streams)["video"])
        == ["....."] * 2
    )


def test_only_the_fused_view_is_put_out_of_step_and_by_at_most_200_ms():
    torch.manual_seed(0)
    streams = {name: stream(*["x" * 20] * 200) for name in ("video", "audio")}
    drawn = draw_audio_delays(1, 200, torch.device("cpu"))
    assert torch.equal(apply_view("a", streams, drawn)["audio"].x, streams["audio"].x)
    shown = apply_view("av", streams, drawn)
    assert torch.equal(shown["video"].x, streams["video"].x)
    delays = (10 - shown["audio"].x[:, 10, 0]).long()
    assert set(delays.tolist()) == set(range(-5, 6))
    assert torch.equal(shown["audio"].present.sum(1), 20 - delays.abs())
