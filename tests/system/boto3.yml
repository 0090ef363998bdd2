# A current boto3, whose model of DynamoDB docs/compatibility.md is held to. Debian's is years old.
name: roundel-boto3
channels:
  - conda-forge
  - nodefaults
dependencies:
  - boto3=1.43.107
  - botocore=1.43.107
