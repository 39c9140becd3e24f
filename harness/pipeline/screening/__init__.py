"""`harness screen`: ranks many checkpoints, and spends no more on the clearly worse."""
