"""Reading dictionaries as they are published."""
