"""All that the host and the worker share: jobs going in, results coming out."""
