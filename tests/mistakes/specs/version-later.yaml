extends: _correct.yaml
version: 2
