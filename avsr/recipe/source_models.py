"""Moved to `pretrained` and `train`."""
# ruff: noqa

from avsr.recipe.pretrained import check_no_test_overlap, recognition_identity

seen_by = check_no_test_overlap


def prerequisites(*arguments):  # type: ignore
    from avsr.recipe.train import prerequisites

    return prerequisites(*arguments)
