"""From raw videos to a corpus of labelled clips, each of one speaking face."""
