"""Mergeable metric states, and the monitors built on them."""
