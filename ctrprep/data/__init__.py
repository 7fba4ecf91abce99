"""From files to batches: sources, one parser per format, feature encoding and the reader."""
