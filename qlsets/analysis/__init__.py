"""Analyses built on a model: similarity, evaluation, semantic change, statistics and plots."""
