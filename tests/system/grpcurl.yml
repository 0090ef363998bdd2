# For test_grpc_clients.py. It is not in environment.yml, where a new pin rebuilds everything.
name: roundel-grpcurl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - grpcurl=1.9
