lasso:
  description: Least squares with an L1 penalty
  regressor: sklearn.linear_model.Lasso
