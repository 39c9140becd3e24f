"""Linear probes on every state: no seed, no learning rate."""
