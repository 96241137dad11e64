"""A trained run, and the one path from a source to a run folder."""
