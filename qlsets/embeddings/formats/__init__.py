"""Readers and writers of static vector files."""
