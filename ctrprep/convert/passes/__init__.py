"""From a GraphDef to a small, typed graph, cut into its host and Paddle parts."""
