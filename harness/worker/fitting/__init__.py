"""What linear and trained probes both need. Neither imports the other."""
