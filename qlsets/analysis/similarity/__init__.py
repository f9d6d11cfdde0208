"""The similarity of texts."""
