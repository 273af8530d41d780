apiVersion: v1
kind: Service
metadata:
  {{- include "lifeboat.metadata" . | nindent 2 }}
spec:
  # Each replica has its own metrics, and one that is not ready has those that say why.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "lifeboat.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http, protocol: TCP}
