"""The line editor: completion and highlighting."""
