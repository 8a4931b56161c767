linear:
  description: Least squares
  regressor: sklearn.linear_model.LinearRegression
