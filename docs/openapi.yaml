openapi: 3.1.0
info:
  title: hutch
  version: 0.1.0
paths: {}
