"""Image sources, run folders, reports and the ``cae`` command."""
