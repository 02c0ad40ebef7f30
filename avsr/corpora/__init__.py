"""Corpora as they lie on disk, and the protocols that divide them."""

BUILTIN = {"grid": "avsr.corpora.grid.corpus:Grid"}
