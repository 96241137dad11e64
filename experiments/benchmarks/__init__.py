"""What `cae benchmark` times."""
