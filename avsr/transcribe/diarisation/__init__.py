"""Speaker diarisation from faces, lips and voices, decided over the whole recording."""
