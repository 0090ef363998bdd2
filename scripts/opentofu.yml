# For check-opentofu. It is not in environment.yml, where a new pin rebuilds everything.
name: roundel-opentofu
channels:
  - conda-forge
  - nodefaults
dependencies:
  - opentofu=1.11.5
  - terraform-provider-aws=6.46.0
