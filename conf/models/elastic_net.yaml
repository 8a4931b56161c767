elastic_net:
  description: A linear model with both L1 and L2 penalties
  classifier: {_target_: sklearn.linear_model.LogisticRegression, solver: saga, tol: 0.001}
  regressor: sklearn.linear_model.ElasticNet
  params: {l1_ratio: 0.5, max_iter: 5000}
  space:
    l1_ratio: [0.2, 0.9]
    classifier:
      C: [0.01, 0.03, 0.1, 0.3, 3]
    regressor:
      target_transform: [standard]
      alpha: [0.001, 0.003, 0.01, 0.03, 0.1]
