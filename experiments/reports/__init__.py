"""Data in, a page or TensorBoard events out."""
