"""Writing and reading prepared days."""
