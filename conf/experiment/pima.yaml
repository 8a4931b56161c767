# @package _global_
defaults:
  - override /datasets: [pima_synthetic]
  - override /models: [baseline, logistic, lda, naive_bayes, knn, decision_tree, random_forest]

description: The classic diabetes comparison on ten unstratified folds, with synthetic rows
split: {stratify: false}
metrics: [roc_auc, accuracy, log_loss, precision, recall, f1]
