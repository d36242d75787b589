extends: _correct.yaml
skip: no
