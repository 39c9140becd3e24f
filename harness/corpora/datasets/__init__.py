"""Reads a user's labelled speech: one file a layout, and one `Row` an utterance."""
