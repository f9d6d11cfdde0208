"""Contextual models: pretrained transformers."""
