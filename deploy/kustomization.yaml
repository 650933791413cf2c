# Name your image and brokers here, create the secret, and apply:
#   kubectl create secret generic stream-er --from-env-file=secrets.env
#   kubectl apply -k deploy
# secrets.env holds STREAM_ER_HTTP_TOKEN and, for SASL, STREAM_ER_SASL_USERNAME and STREAM_ER_SASL_PASSWORD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kubernetes.yaml]
images:
  - {name: stream-er, newName: stream-er, newTag: 0.1.0}
configMapGenerator:
  - name: stream-er
    literals: ["STREAM_ER_BOOTSTRAP=kafka:9092", "STREAM_ER_NAME=er", "STREAM_ER_SHARDS=1"]
