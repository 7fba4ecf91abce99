"""Paddle's CTR reader, under Paddle's own signatures."""
