# IAM roles for service accounts. The API puts and deletes objects, the controller deletes stale ones,
# and the workers get them and put what they build or save.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: space-api
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::000000000000:role/example
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: space-controller
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::000000000000:role/example
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: space-worker
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::000000000000:role/example
