"""`avsr enrol`: from a few silent takes of each phrase to a personal vocabulary."""
