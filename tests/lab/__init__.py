"""A stock Debian kernel under QEMU, with a model PMU whose counts and samples are planted."""
