"""Tests of the release binary from outside: on this machine's kernel, and in the lab."""
