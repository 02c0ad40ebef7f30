"""Each kind of model, as a reader of speakers' turns."""
