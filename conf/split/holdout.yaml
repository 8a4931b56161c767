kind: holdout
test_size: 0.33
repeats: 1
stratify: true
