kind: kfold
folds: 10
repeats: 1
stratify: true
