svm:
  description: Support vector machine with an RBF kernel; gives no probabilities
  classifier: sklearn.svm.SVC
  regressor: sklearn.svm.SVR
