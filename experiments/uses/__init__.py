"""What the encode, reconstruct, score and probe commands do with a finished run."""
