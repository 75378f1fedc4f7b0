"""Fetches, builds and runs mpi4py's test suite, none of which is kept in this repository."""
