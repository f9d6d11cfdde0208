"""Shared by every layer: errors, source spans, progress, arrays, kernel compilation and threads."""
