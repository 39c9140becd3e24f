"""From what a user typed to a model whose inputs are on disk and pinned."""
