"""The avsr command."""
