"""Compiled loops. They see only NumPy arrays: integer codes, and offsets that say where each sequence starts."""
