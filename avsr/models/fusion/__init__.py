"""Fusion blocks: several streams to one."""
