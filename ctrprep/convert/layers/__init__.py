"""Recognises what a recommender is made of, so that `model.py` can say it in sublayers.

Each finder gives a value's replacement, or None unless the graph proves that the two are equal.
"""
