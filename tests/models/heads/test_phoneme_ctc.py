import torch
from torch.nn.utils.rnn import pad_sequence

from avsr.data.batch import IGNORE, Stream, Targets
from avsr.data.example import Example
from avsr.models.heads.ctc import PhonemeCTC
from avsr.text.phonemes import PHONEMES

FRAMES = 6


def losses(head, x, *texts):
    rows = [head.make_targets(Example("", {}, text), None) for text in texts]
    own = pad_sequence(rows, batch_first=True, padding_value=IGNORE)
    present = torch.ones(len(texts), FRAMES, dtype=torch.bool)
    stream = Stream(x.expand(len(texts), -1, -1), present.sum(1), present)
    return head.loss(stream, Targets(None, None, None, own=own))


def test_the_loss_is_low_for_the_sentence_whose_phonemes_are_shown():
    size = 1 + len(PHONEMES)
    head = PhonemeCTC(size, 3)
    head.load_state_dict(
        {"phoneme_output.weight": 20 * torch.eye(size), "phoneme_output.bias": torch.zeros(size)}
    )
    shown = torch.eye(size)[[0, *(1 + PHONEMES.index(x) for x in ("ae", "t", "b", "iy")), 0]]
    right, capitals, wrong = losses(head, shown, "at b", "AT B", "at p")
    assert right == capitals < 1e-3 and wrong > 1


def test_a_clip_with_an_unknown_word_teaches_nothing():
    head, x = PhonemeCTC(4, 3), torch.randn(FRAMES, 4)
    assert (losses(head, x, "at zebra", "", "at") > 0).tolist() == [False, False, True]
    losses(head, x, "zebra").sum().backward()
    assert not head.phoneme_output.weight.grad.any()
