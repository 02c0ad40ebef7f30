"""Reading a user's own corpus from a table, a Kaldi directory, transcripts or phrase folders."""
