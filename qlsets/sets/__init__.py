"""Set expressions, their subspaces, and the degrees to which words belong to them."""
