"""Where a day's files are, and how they are shared out as splits."""
