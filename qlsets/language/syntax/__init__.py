"""Parses source text into abstract syntax trees."""
