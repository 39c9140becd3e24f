"""Tasks on the user's own labelled speech."""
