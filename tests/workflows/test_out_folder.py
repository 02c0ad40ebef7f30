import os

import pytest

from avsr.errors import UserError
from avsr.workflows.out_folder import check_holds_only


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.touch()])
def test_a_file_of_any_kind_is_not_replaced(tmp_path, make):
    make(tmp_path / "out")
    with pytest.raises(UserError, match="out: is a file"):
        check_holds_only(tmp_path / "out", {"out"}, "avsr enrol")


def test_only_a_command_s_own_files_and_litter_may_be_replaced(tmp_path):
    check_holds_only(tmp_path / "new", set(), "avsr enrol")
    for name in ("own", ".DS_Store"):
        (tmp_path / name).touch()
    check_holds_only(tmp_path, {"own"}, "avsr enrol")
    (tmp_path / ".notes").touch()
    with pytest.raises(UserError, match=r"holds \.notes"):
        check_holds_only(tmp_path, {"own"}, "avsr enrol")
