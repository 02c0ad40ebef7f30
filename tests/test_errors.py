from avsr.errors import SetupError, one_line


def test_an_error_is_told_in_one_line_that_starts_with_its_file():
    assert one_line(OSError(28, "No space left", "a\nb")) == "a b: No space left"
    assert one_line(OSError("no file")) == "no file"
    assert one_line(SetupError("two\nlines")) == "two lines"
