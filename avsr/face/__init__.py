"""Face tracking, the choice of the speaking face, and mouth crops."""
