naive_bayes:
  description: Gaussian naive Bayes
  classifier: sklearn.naive_bayes.GaussianNB
