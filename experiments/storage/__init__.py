"""Paths, guards, locks, and writing that leaves the old result or the new one."""
