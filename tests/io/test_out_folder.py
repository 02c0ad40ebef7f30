import os

import pytest

from avsr.errors import UserError
from avsr.io.out_folder import check_empty


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.touch()])
def test_a_file_of_any_kind_is_not_replaced(tmp_path, make):
    make(tmp_path / "out")
    with pytest.raises(UserError, match="out: is a file"):
        check_empty(tmp_path / "out", "avsr enrol")


def test_a_folder_counts_as_empty_if_it_holds_only_a_file_browser_s_litter(tmp_path):
    check_empty(tmp_path / "new", "avsr enrol")
    (tmp_path / ".DS_Store").touch()
    check_empty(tmp_path, "avsr enrol")
    (tmp_path / ".notes").touch()
    with pytest.raises(UserError, match=r"holds \.notes"):
        check_empty(tmp_path, "avsr enrol")
