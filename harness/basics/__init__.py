"""Paths, hashes, the terminal, bundled files and YAML: what every layer needs."""
