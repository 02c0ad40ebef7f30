"""`avsr check`: finding problems in a corpus's videos and transcripts."""
