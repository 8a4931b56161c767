# @package _global_
defaults:
  - override /datasets: [heart]
  - override /models: [baseline, logistic, naive_bayes, knn, decision_tree, random_forest]

description: Cleveland heart disease; add split=holdout split.test_size=0.2 for the classic report
metrics: [roc_auc, accuracy, precision, recall, specificity, f1, log_loss]
