"""Growing and checking word lists."""
