"""Models that have a tokenizer and encode whole texts: static token models and transformers."""
