# docs/kubernetes.md says how to make the image and the two Secrets.
image:
  repository: "" # Required.
  tag: "" # By default, the chart's release.
  pullSecrets: []

# The Secret with ca.pem, cluster.pem, cluster.key, router.pem and router.key.
certsSecret: roundel-certs

encryption:
  enabled: true
  # The Secret whose entry `key` is from `roundel encryption new-key`. The chart makes none itself:
  # a key that a new rendering replaced would take the data with it.
  secret: roundel-encryption

# Listen on IPv6 as well as on IPv4.
ipv6: false

init:
  # For `roundel init`, such as --read-unit-bytes=4096. They count only at the first install.
  flags: []

node:
  replicas: 3
  storage: 50Gi
  storageClass: "" # By default, the cluster's.
  # Turn this off only to try the chart on fewer machines than nodes.
  onePerHost: true
  # A server chooses its threads and its memory by these limits.
  resources:
    limits: {cpu: 2, memory: 2Gi}
  flags: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

router:
  replicas: 2
  serviceType: ClusterIP
  serviceAnnotations: {}
  # A Secret of the type kubernetes.io/tls, to show to clients in place of router.pem.
  tlsSecret: ""
  # The Secret with AWS's variables, for scheduled backups, exports and imports. It need not exist.
  s3Secret: roundel-s3
  # A Secret whose entry `key` encrypts scheduled backups. By default they are not encrypted.
  backupKeySecret: ""
  resources:
    limits: {cpu: 2, memory: 1Gi}
  flags: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
