"""From a layer to `inference/`: folded, traced, guarded, and run as its users would run it."""
