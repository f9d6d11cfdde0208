"""Values, checked expression nodes, and their lazy evaluation."""
