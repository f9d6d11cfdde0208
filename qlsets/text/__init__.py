"""Tokenization: from text to tokens and token ids."""
