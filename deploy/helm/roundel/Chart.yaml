apiVersion: v2
name: roundel
description: A self-hosted, replicated DynamoDB
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
