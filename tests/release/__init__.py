"""The slow suite: what a release ships, built and then run in a guest."""
