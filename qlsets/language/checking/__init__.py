"""Checks an expression's syntax tree, and turns it into nodes."""
