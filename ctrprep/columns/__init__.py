"""Data in memory: text, columns, batches, blocks and their faults."""
