"""Sample logs and a small model, for `ctrprep demo`."""
