extends: _correct.yaml
atol: 0.01
