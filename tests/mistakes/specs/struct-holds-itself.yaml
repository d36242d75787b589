extends: _correct.yaml
types:
  Link: {value: f32, next: Link}
