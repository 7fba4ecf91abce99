"""Mergeable metric states, and the monitors built on them."""

from ctrprep.metrics.fleet import Metric, init_metric, print_auc, print_metric

__all__ = ["Metric", "init_metric", "print_auc", "print_metric"]
