logistic:
  description: Logistic regression
  classifier: sklearn.linear_model.LogisticRegression
  params: {max_iter: 1000}
