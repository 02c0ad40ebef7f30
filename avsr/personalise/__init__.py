"""Reading one person's lips: adapting a model, and enrolling a personal vocabulary."""
