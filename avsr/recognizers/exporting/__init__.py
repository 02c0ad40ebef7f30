"""Saved models as ONNX files."""
