"""The six stages of a recipe, as functions, and the experiments that they keep on disk."""
