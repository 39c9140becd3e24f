"""Kinds of task, metrics and the paper's benchmark, as tables that host and worker share."""
