"""`avsr adapt`: from a minute or two of a new speaker to a model that reads them."""
