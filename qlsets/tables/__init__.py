"""The table, and the readers and writers of tabular files."""
