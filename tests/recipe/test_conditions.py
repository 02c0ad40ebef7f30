import pytest

from avsr.errors import UserError
from avsr.recipe.conditions import Conditions
from avsr.score.condition import Condition


def noise_folder(path):
    path.mkdir(parents=True)
    (path / "one.wav").touch()
    return str(path)


def test_each_damage_meets_each_level_of_each_noise():
    conditions = Conditions.parse("clean,0", ["babble, white", "babble"], ["Covered,covered"])
    assert list(map(str, conditions)) == [
        "clean",
        "babble 0 dB",
        "white 0 dB",
        "covered",
        "babble 0 dB + covered",
        "white 0 dB + covered",
    ]


def test_a_folder_may_have_any_name(tmp_path):
    folders = [noise_folder(tmp_path / name) for name in ("cafe, loud", "speaker", "a+muted")]
    conditions = Conditions.parse(
        "0", [folders[0], f"speaker,{folders[1]},{folders[2]}"], ["muted"]
    )
    assert list(conditions.noises) == ["cafe, loud", "speaker", "speaker recordings", "a+muted"]
    assert all(Condition.named(each.name, each.snr, each.damage) == each for each in conditions)


def test_two_noises_of_one_name_are_refused(tmp_path):
    folders = [noise_folder(tmp_path / name) for name in ("a/the cafe", "b/The_cafe")]
    with pytest.raises(UserError, match="rename a folder"):
        Conditions.parse("0", folders)


@pytest.mark.parametrize("text", ["babble,", ""])
def test_an_empty_name_is_not_the_current_folder(text):
    with pytest.raises(UserError, match="a name is empty"):
        Conditions.parse("0", [text])
