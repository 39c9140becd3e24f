"""Counts and runs a torch module in the process of whoever built it."""
