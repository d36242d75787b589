extends: _correct.yaml
expect:
  y: goldn
