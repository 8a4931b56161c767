# @package _global_
defaults:
  - override /datasets: [housing]
  - override /models: [baseline, linear, ridge, knn, decision_tree, random_forest, gradient_boosting]

description: Regression on Boston house prices, on ten folds
metrics: [rmse, mae, mse, r2, adjusted_r2]
