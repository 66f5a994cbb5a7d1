"""Metrics. Start with `base.Metric`; each other module holds the metrics of one kind of prediction."""
