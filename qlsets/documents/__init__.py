"""Reading, tokenizing, scoring and searching documents."""
