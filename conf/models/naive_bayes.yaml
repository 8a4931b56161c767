naive_bayes:
  description: Gaussian naive Bayes
  classifier: sklearn.naive_bayes.GaussianNB
  space:
    var_smoothing: [0.0001, 0.001, 0.01, 0.1, 1]
