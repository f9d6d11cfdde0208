"""Sessions: running checked statements, compiled queries and pickling."""
