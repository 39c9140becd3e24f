"""The store of finished work, and its pruning."""
