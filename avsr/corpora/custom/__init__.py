"""A user's own videos and transcripts, in whichever form they have them."""
