# IAM roles for service accounts. The API puts and deletes objects, the controller deletes stale ones,
# and the workers get them and put what they build or save.
kind: ServiceAccount
metadata:
  name: space-api
  annotations:
    eks.amazonaws.com/role-arn: ${S3_ROLE}
---
kind: ServiceAccount
metadata:
  name: space-controller
  annotations:
    eks.amazonaws.com/role-arn: ${S3_ROLE}
---
kind: ServiceAccount
metadata:
  name: space-worker
  annotations:
    eks.amazonaws.com/role-arn: ${S3_ROLE}
