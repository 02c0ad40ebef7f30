import json

import pytest

from avsr.errors import UserError
from avsr.plugins import is_plugin, resolve

BUILTIN = {"loads": "json:loads", "unused": "never_imported:Part"}


def test_a_short_name_and_a_full_one_give_the_same_object():
    assert resolve("loads", BUILTIN, "part") is resolve("json:loads", {}, "part") is json.loads


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("load", "unknown part 'load'; did you mean 'loads'"),
        ("zzz", "choose from loads, unused"),
        ("no_such_module:Part", "cannot load part 'no_such_module:Part'.*PYTHONPATH"),
        ("json:Missing", "cannot load part 'json:Missing'"),
        ("my/parts.py:Part", "cannot load part"),
    ],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(UserError, match=message):
        resolve(name, BUILTIN, "part")


@pytest.mark.parametrize("name", ["json", "json.loads"])
def test_what_does_not_count_as_a_plugin_reaches_no_outside_code(name):
    assert not is_plugin(name)
    with pytest.raises(UserError, match="unknown part"):
        resolve(name, BUILTIN, "part")
