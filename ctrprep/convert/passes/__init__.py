"""From a GraphDef to a small, typed graph, cut into its host and Paddle parts."""

from importlib import import_module

# Each of these registers its rules with the builder. For one op, the rules of earlier modules are tried first.
for _rules in ("expansions", "shapes", "single_ids", "fusions", "partitions", "lists", "images"):
    import_module(f"{__name__}.{_rules}")
