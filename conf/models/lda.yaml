lda:
  description: Linear discriminant analysis
  classifier: sklearn.discriminant_analysis.LinearDiscriminantAnalysis
  space:
    solver: [lsqr]
    shrinkage: [0.001, 0.01, 0.03, 0.1, 0.3, 0.6]
