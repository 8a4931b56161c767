ridge:
  description: Least squares with an L2 penalty
  classifier: sklearn.linear_model.RidgeClassifier
  regressor: sklearn.linear_model.Ridge
