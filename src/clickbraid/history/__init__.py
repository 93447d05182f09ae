"""A result that grows night by night. docs/history.md describes it, and `update.py` chains its stages."""
