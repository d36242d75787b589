extends: _correct.yaml
expect:
  y: {python: "reference.py:doubled"}
