extends: _correct.yaml
expect_fault: out of bounds
