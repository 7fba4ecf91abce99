"""Writing a cut graph out: the prelude, the generated code, the weights and the inference model."""
