# @package _global_
defaults:
  - override /datasets:
      - pima_synthetic
      - heart
      - titanic
      - asthma_binary
      - asthma_multiclass
      - breast_cancer
      - iris
      - wine
      - digits
      - housing
      - diabetes
  # Five models a task: with more, nine datasets are too few for any pair to be told apart.
  - override /models: [baseline, logistic, linear, knn, decision_tree, random_forest]

description: Every shipped dataset and scikit-learn's bundled ones, ranked across datasets
