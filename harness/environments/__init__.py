"""The pinned sets of packages that jobs run in."""
