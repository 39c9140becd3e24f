"""The trained probes' networks, which the profiler counts too."""
