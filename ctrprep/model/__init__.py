"""Converted models: loading, binding columns to inputs, and predicting."""

import warnings

# Importing Paddle warns of this, though nothing is ever compiled with it here.
warnings.filterwarnings("ignore", "No ccache found")
