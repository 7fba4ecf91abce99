"""Users' SQL conditions on rows, which DuckDB evaluates block by block."""
