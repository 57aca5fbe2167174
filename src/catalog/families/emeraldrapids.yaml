# Intel Emerald Rapids.
extends: [alderlake, intel-sockets]
cpus:
  - { vendor: intel, family: 6, models: [[0xcf, 0xcf]] }
