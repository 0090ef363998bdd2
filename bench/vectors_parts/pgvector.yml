# What bench/vectors compares with. It is not in environment.yml, where a new pin rebuilds everything.
name: roundel-pgvector
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pgvector=0.8
  - postgresql=18
