"""The page of avsr serve."""
