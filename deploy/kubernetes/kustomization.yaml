# Two of each part, over a PostgreSQL and a bucket of your own. docs/user/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: evalkit
resources: [gateway.yaml, services.yaml, collector.yaml]
images:
  - {name: evalkit, newName: registry.example.com/evalkit, newTag: "1"}
configMapGenerator:
  - {name: evalkit, files: [server.yaml]}
patches:
  - {path: pod.yaml, target: {kind: Deployment}}
