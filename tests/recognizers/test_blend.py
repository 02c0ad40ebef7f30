import torch

from avsr.data.batch import Stream
from avsr.models.heads.ctc import CTC
from avsr.recognizers.neural.blend import blend_outputs

HEAD = CTC(3, 3).requires_grad_(False)
HEAD.output.weight.copy_(torch.eye(3))
HEAD.output.bias.zero_()


def output(tokens, logit, present=True):
    """A token at every tenth frame."""
    labels = torch.zeros(10 * len(tokens), dtype=torch.long)
    labels[::10] = torch.tensor(tokens)
    x = torch.eye(3)[labels][None] * torch.where(labels > 0, logit, 20)[:, None]
    return Stream(x, torch.tensor([len(labels)]), torch.full((1, len(labels)), present))


def said(*outputs):
    return blend_outputs(HEAD, *outputs).x[0, ::10].argmax(1).tolist()


def test_the_surer_reading_settles_a_word():
    assert said(output([1, 2, 1, 1], 3), output([1, 2, 1, 2], 6)) == [1, 2, 1, 2]
    assert said(output([1, 2, 1, 1], 6), output([1, 2, 1, 2], 3)) == [1, 2, 1, 1]


def test_sound_that_is_missing_or_silent_or_another_speakers_has_no_say():
    words = [1, 1, 1, 2, 2, 2]
    for sound in (
        output([2, *words[1:]], 20, False),
        output([0] * 6, 20),
        output(words[::-1], 20),
    ):
        assert said(output(words, 4), sound) == words


def test_sure_lips_outweigh_another_speaker_and_unsure_or_missing_ones_do_not():
    words, misled = [1, 1, 1, 2, 2, 2], [1, 1, 1, 2, 2, 1]
    both, other = output(misled, 3), output([2, 2, 2, 1, 1, 1], 20)
    assert said(both, other, output(words, 8)) == words
    assert said(both, other, output(words, 1)) == misled
    assert said(both, other, output(words, 8, False)) == misled


def test_sound_that_half_agrees_is_heeded_only_if_the_lips_are_unsure():
    words, heard = [1, 1, 1, 2, 2, 2], [1, 1, 1, 2, 1, 1]
    both, sound = output(words, 5), output(heard, 20)
    assert said(both, sound, output(words, 1)) == said(both, sound) == heard
    assert said(both, sound, output(words, 8)) == words
