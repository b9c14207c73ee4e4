# Amazon MSK with IAM, and AWS Glue's registry. Give it after a layout's streamheal.yaml: see docs/how-to/secure-kafka.md.
# The image needs the aws extra.
config:
  kafka:
    bootstrap: b-1.YOUR_CLUSTER.kafka.eu-west-1.amazonaws.com:9098
    msk_iam:
      region: eu-west-1
    # Leave this out unless DataHub's global.kafka.schemaregistry.type is AWS_GLUE.
    glue:
      region: eu-west-1
      registry: default-registry
  http:
    registry_passthrough: false  # only the registry that is built into GMS needs it

# EKS gives the pods this role's credentials.
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/streamheal
