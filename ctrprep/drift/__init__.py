"""One day's profile against those of earlier days."""
