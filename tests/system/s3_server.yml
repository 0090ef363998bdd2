# For s3_server.py. It is not in environment.yml, where a new pin rebuilds everything.
name: roundel-s3-server
channels:
  - conda-forge
  - nodefaults
dependencies:
  - garage=2.2
