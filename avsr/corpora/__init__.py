"""Readers for corpora on disk, and the rules that divide them into train, dev and test sets."""

BUILTIN = {
    "custom": "avsr.corpora.custom.corpus:Custom",
    "grid": "avsr.corpora.grid.corpus:Grid",
    "grid_words": "avsr.corpora.grid.words:GridWords",
    "lrs2": "avsr.corpora.lrs.corpus:Lrs2",
    "lrs3": "avsr.corpora.lrs.corpus:Lrs3",
    "lrw": "avsr.corpora.lrw.corpus:Lrw",
    "lrw_ar": "avsr.corpora.lrw.corpus:LrwAr",
}
