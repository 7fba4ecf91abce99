"""Summaries of columns and rows, which add up across blocks and splits."""
