"""The loop from a split to blocks, and the readers that are built on it."""
