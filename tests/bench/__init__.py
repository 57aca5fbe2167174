"""Benchmarks beside the peers. They print ratios, and are no part of the tests."""
