"""One job from its key to its entry in the store, here or on a cluster."""
