"""Recognizers of the models that avsr trains or imports, alone or in a late fusion."""
