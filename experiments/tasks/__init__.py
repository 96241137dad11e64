"""Models and images in, results out. Nothing here writes or prints."""
