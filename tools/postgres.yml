# What the benchmarks compare with. It is not in environment.yml, where a new pin rebuilds everything.
name: roundel-postgres
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pgvector=0.8
  - postgresql=18
