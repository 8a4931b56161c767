# @package _global_
defaults:
  - override /datasets: [asthma_binary, asthma_multiclass]
  - override /models: [baseline, logistic, naive_bayes, knn, svm, gradient_boosting]
  - override /split: holdout

description: Two and three classes in one report, on a 20% holdout, with training scores
split: {test_size: 0.2}
train_scores: true
