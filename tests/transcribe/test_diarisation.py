"""Who said what, with made-up people: each has a voice of their own, and a colour."""

from importlib.metadata import distribution

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.face.scene import Scene
from avsr.transcribe.diarisation import clustering, diariser, faces, voices
from avsr.transcribe.diarisation.face_encoder import MODEL, embed_heads
from avsr.transcribe.diarisation.phrases import split_into_phrases
from avsr.transcribe.diarisation.voice_encoder import installed_voice_encoder, mel_spectrogram
from avsr.transcribe.transcript import Stretch
from tests.face.speech import syllables, voice
from tests.transcribe.stretches import face, segment

COLOURS = dict(
    zip("ABCD", [(200, 90, 90), (90, 200, 90), (90, 90, 200), (40, 40, 40)], strict=True)
)


@pytest.fixture(autouse=True, scope="module")
def made_up_people():
    """A voice is known by the first sample of each frame, and there is no network."""

    def embed(clips):
        return np.array([np.eye(5)[round(1e3 * np.median(x[::640]))] for x in clips])

    def offline(_):
        raise UserError("no connection")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diariser, "best_voices", lambda: voices.Voices(embed, 0, 0.8, 0.1))
        patch.setattr(faces, "embed_heads", offline)
        yield


def programme(*shots):
    """Each shot is a speaker and those who are shown, who get new numbers at every cut.

    Somebody in lower case is shown saying something else.
    """
    number = 0
    for at, (speaker, shown) in enumerate(shots):
        said, scenes = syllables(at), [Scene(100 * at + x, not x, {}) for x in range(100)]
        for number, name in enumerate(shown, number + 1):  # noqa: B020
            mouth = syllables(at + 999) if name.islower() else said * (name == speaker)
            head = np.full((112, 112, 3), COLOURS[name.upper()], np.uint8)
            for scene, speed in zip(scenes, np.diff(4 * mouth, prepend=0), strict=True):
                scene.faces[number] = face(number, speed, head=head if scene.cut else None)
        sound = voice(said).reshape(100, 640).astype("f4")
        sound[:, 0] = "ABCD".index(speaker) / 1e3
        words = segment("We say a few words here.", 4 * at + 0.2, 0.6, "off-screen")
        yield Stretch(100 * at, scenes, sound, segments=[words])


def diarised(*shots, speakers=None):
    finder = diariser.Diariser()
    for stretch in programme(*shots):
        finder.add(stretch)
    return finder.finish(speakers)


def speakers_of(*shots, **options):
    return [each.speaker for each in diarised(*shots, **options).speech]


def test_people_keep_their_numbers_through_cuts_and_reaction_shots(caplog):
    result = diarised(("A", "A"), ("B", "B"), ("A", "B"), ("B", "AB"), ("A", ""))
    assert [each.speaker for each in result.speech] == ["1", "2", "1", "2", "1"]
    assert result.faces == {1: 1, 2: 2, 3: 2, 4: 1, 5: 2}
    assert not any(each.speaker_uncertain for each in result.speech)
    assert caplog.text.count("by texture and colour alone") == 1


def test_a_voice_over_gets_the_number_of_a_face_that_is_seen_only_later():
    assert speakers_of(("A", "B"), ("B", "B"), ("A", "A")) == ["2", "1", "2"]


def test_voices_that_are_never_seen_are_told_apart():
    expected = ["off-screen", "off-screen 2", "1", "off-screen"]
    assert speakers_of(("A", ""), ("B", "C"), ("C", "C"), ("A", "")) == expected


def test_of_two_moving_mouths_the_one_in_step_speaks():
    assert speakers_of(("B", "aB"), ("A", "Ab")) == ["2", "1"]


def test_a_known_number_of_speakers_is_kept_to():
    shots = ("A", ""), ("B", ""), ("C", ""), ("A", "")
    assert [len(set(speakers_of(*shots, speakers=count))) for count in (1, 2, 3)] == [1, 2, 3]


def test_a_recording_with_no_speech_still_numbers_its_faces():
    finder = diariser.Diariser()
    for stretch in programme(("A", "A"), ("B", "B"), ("A", "A")):
        finder.add(Stretch(stretch.start, stretch.scenes, stretch.sound))
    assert finder.finish() == ([], {1: 1, 2: 2, 3: 1})
    assert diariser.Diariser().finish() == ([], {})


@settings(max_examples=12)
@given(st.lists(st.tuples(st.sampled_from("ABCD"), st.sampled_from(["", "AB", "CD"])), min_size=1))
def test_labels_match_people_one_to_one_however_the_work_is_divided(shots):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clustering, "_BLOCK", 7)
        result = diarised(*shots)
    assert [each.text for each in result.speech] == ["We say a few words here."] * len(shots)
    pairs = {(name, each.speaker) for (name, _), each in zip(shots, result.speech, strict=True)}
    assert len(pairs) == len(dict(pairs)) == len({label for _, label in pairs})


def test_phrases_end_at_punctuation_and_at_a_cut_and_hardly_inside_a_sentence():
    speech = [segment("You become a", 0), segment("superstar. Yes so it is", 0.9, speaker="2")]
    phrases = list(split_into_phrases(speech, [46], np.ones(60), 0))
    texts = [" ".join(word.word for word in each.words) for each in phrases]
    assert texts == ["You become a", "superstar.", "Yes so", "it is"]
    assert phrases[1].change < phrases[2].change


def test_the_voice_encoder_equals_its_checkpoint_in_torch():
    path = distribution("resemblyzer").locate_file("resemblyzer/pretrained.pt")
    weights = torch.load(path, "cpu", weights_only=True)["model_state"]
    lstm, linear = torch.nn.LSTM(40, 256, 3), torch.nn.Linear(256, 256)
    torch.nn.ModuleDict({"lstm": lstm, "linear": linear}).load_state_dict(weights, strict=False)
    clips = [voice(syllables(seed, 40 - 5 * seed)) for seed in range(3)]
    for clip, found in zip(clips, installed_voice_encoder()(clips), strict=True):
        expected = linear(lstm(torch.tensor(mel_spectrogram(clip)))[0][-1]).relu().detach()
        np.testing.assert_allclose(found, expected / expected.norm(), atol=1e-3)


@pytest.mark.slow
def test_the_face_encoder_is_close_to_the_librarys(real_data):
    from transformers import Dinov2Model

    from avsr.face.scene import watch
    from avsr.media.source import FileSource

    scenes = list(watch(FileSource(real_data / "awkward/two_faces.mp4")))
    heads = np.array([each.head for each in scenes[3].faces.values()])
    pixels = torch.tensor((heads / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    expected = Dinov2Model.from_pretrained(MODEL)(pixels.permute(0, 3, 1, 2)).pooler_output
    assert torch.cosine_similarity(torch.tensor(embed_heads(heads)), expected).min() > 0.97


def test_a_long_dialogue_of_similar_voices_is_not_taken_for_one_speaker(monkeypatch):
    alike = voices.Voices(diariser.best_voices().embed, -0.4, 1.4, 0.1)
    monkeypatch.setattr(diariser, "best_voices", lambda: alike)
    assert speakers_of(*[("A", ""), ("B", "")] * 40) == ["off-screen", "off-screen 2"] * 40
