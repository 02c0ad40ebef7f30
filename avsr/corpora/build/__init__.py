"""`avsr corpus build`: making a corpus of labelled single-speaker clips from raw videos."""
