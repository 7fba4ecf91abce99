"""Compiled building blocks over byte buffers."""
