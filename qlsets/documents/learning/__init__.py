"""Learned sets: classifiers that start from seed words, and are fitted to a collection and its labels."""
