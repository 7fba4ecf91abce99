"""Users' SQL conditions on rows, which DuckDB evaluates on the columns that it is handed."""
