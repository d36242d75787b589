extends: _correct.yaml
cases:
  - {name: small}
  - {name: small}
