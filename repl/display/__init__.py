"""Values, errors and progress, formatted for people and for programs."""
