"""`avsr check`: what is wrong with videos and transcripts."""
