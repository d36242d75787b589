extends: _corect.yaml
