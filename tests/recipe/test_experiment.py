import shutil

import pytest

from avsr.config import find_config
from avsr.errors import UserError
from avsr.recipe.conditions import parse_snrs
from avsr.recipe.experiment import Experiment, checked_tag, init_overrides


def tag(*overrides, **options):
    return Experiment.named("compact", overrides, **options).tag


def test_the_tag_tells_what_was_changed():
    assert tag() == tag(seed=0, streams="av,v,a") == tag("search.grammar=false") == "compact"
    assert tag("train.epochs=3", seed=2) == "compact_train.epochs=3_seed2"
    assert tag(streams="v") == "compact_v"
    assert tag("train.epochs=3", "augment.flip=false") == tag(
        "augment.flip=false", "train.epochs=3"
    )
    assert tag("train.epochs=3", "train.epochs=4") == tag("train.epochs=4")


def test_overrides_that_read_alike_as_folder_names_get_different_tags():
    first, second = tag("augment.snr=[1, 10]"), tag("augment.snr=[1,10]")
    assert checked_tag(first) != checked_tag(second)


def test_a_users_file_never_takes_the_tag_of_a_shipped_config(tmp_path):
    copy = shutil.copy(find_config("compact"), tmp_path)
    assert Experiment.named(copy).tag.startswith("compact_")


def test_video_alone_drops_the_audio_parts():
    model = Experiment.named("compact", streams="v").config.model
    assert (list(model.frontends), model.fusion) == (["video"], None)


def test_init_takes_parts_after_a_colon(tmp_path):
    overrides = init_overrides(f"{tmp_path}/a b #1:frontends.video,encoder")
    train = Experiment.named("compact", overrides).config.train
    assert (train.init, train.init_parts) == (f"{tmp_path}/a b #1", ("frontends.video", "encoder"))


@pytest.mark.parametrize("bad", ["..", "a/b", "", "-x"])
def test_a_tag_cannot_leave_the_folder(bad):
    with pytest.raises(UserError, match="--tag"):
        tag(tag=bad)


def test_zero_decibels_is_not_clean():
    assert parse_snrs("Clean, 0,-0, -5dB") == [None, 0, -5]
