"""Statements: checking a script's steps, and running them."""
