extends: _correct.yaml
expect:
  y: {values: [2, 4, 6], exact: yes}
