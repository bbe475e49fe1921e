# IAM roles for service accounts. The API puts and deletes objects, and the workers get them and put what they build.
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
