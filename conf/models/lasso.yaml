lasso:
  description: Least squares with an L1 penalty
  regressor: sklearn.linear_model.Lasso
  space:
    target_transform: [standard]
    alpha: [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1]
    max_iter: [5000]
