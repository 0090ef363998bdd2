# For scripts/check-chart.
name: roundel-helm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - kubernetes-client=1.34
  - kubernetes-helm=4.2
  - kubernetes-server=1.34
