"""One file for each command, which parses, calls and prints. It imports its work only when it runs."""
