# IAM roles for service accounts. The API writes to the bucket, and the workers read it.
kind: ServiceAccount
metadata:
  name: space-api
  annotations:
    eks.amazonaws.com/role-arn: ${S3_ROLE}
---
kind: ServiceAccount
metadata:
  name: space-worker
  annotations:
    eks.amazonaws.com/role-arn: ${S3_ROLE}
