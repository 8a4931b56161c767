ridge:
  description: Least squares with an L2 penalty
  classifier: sklearn.linear_model.RidgeClassifier
  regressor: sklearn.linear_model.Ridge
  space:
    alpha: [0.01, 0.1, 3, 10, 30, 100, 300, 1000]
