# @package _global_
defaults:
  - override /datasets: [titanic]
  - override /models: [baseline, logistic, knn, decision_tree, random_forest, hist_gradient_boosting]

description: Who survived the Titanic, from text columns and blanks
