# For the AWS Load Balancer Controller, which finds the certificates in ACM by these host names.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: space
  annotations:
    alb.ingress.kubernetes.io/scheme: internal
    alb.ingress.kubernetes.io/target-type: ip
    alb.ingress.kubernetes.io/listen-ports: '[{"HTTPS": 443}]'
    alb.ingress.kubernetes.io/ssl-policy: ELBSecurityPolicy-TLS13-1-2-2021-06
    alb.ingress.kubernetes.io/healthcheck-path: /healthz
    # A terminal or a command's output may be silent for long.
    alb.ingress.kubernetes.io/load-balancer-attributes: idle_timeout.timeout_seconds=3600
spec:
  ingressClassName: alb
  tls:
    - hosts: [api.space.example, data.space.example]
  rules:
    - host: api.space.example
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: space-api, port: {name: http}}
    - host: data.space.example
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: space-dataplane, port: {name: http}}
