"""Evaluating models on test sets."""
