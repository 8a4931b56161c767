svm:
  description: Support vector machine with an RBF kernel; gives no probabilities
  classifier: sklearn.svm.SVC
  regressor: sklearn.svm.SVR
  space:
    C: {low: 0.3, high: 100.0, log: true}
    gamma: {low: 0.0005, high: 0.3, log: true}
    regressor:
      target_transform: [standard]
      epsilon: {low: 0.02, high: 0.3, log: true}
