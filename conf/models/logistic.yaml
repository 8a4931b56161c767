logistic:
  description: Logistic regression
  classifier: sklearn.linear_model.LogisticRegression
  params: {max_iter: 1000}
  space:
    C: [0.003, 0.01, 0.03, 0.1, 0.3, 3, 10, 100]
