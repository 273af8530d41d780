apiVersion: v2
name: lifeboat
description: Gets pods off a Kubernetes node before the node is lost, and gives the node back afterwards
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [drain, spot, interruption, maintenance, sqs, nats]
annotations:
  licenses: Apache-2.0
