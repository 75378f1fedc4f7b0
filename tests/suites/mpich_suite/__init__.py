"""Fetches, builds and runs MPICH's test suite, none of which is kept in this repository."""
