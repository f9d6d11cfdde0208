"""Paths, compression and atomic writes; CSV dialects and JSON records."""
