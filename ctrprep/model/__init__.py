"""Converted models: loading, binding columns to inputs, and predicting."""
