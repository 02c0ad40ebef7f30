"""Speaker adaptation (`avsr adapt`): fine-tuning a model on a minute or two of one person."""
