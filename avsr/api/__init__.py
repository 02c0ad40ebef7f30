"""The Python interface for researchers. The package `avsr` exports its names."""
