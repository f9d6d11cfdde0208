"""Word embeddings: their vocabulary, storage, statistics, file formats and search."""
