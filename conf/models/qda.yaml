qda:
  description: Quadratic discriminant analysis, shrunk so that it takes one-hot columns
  classifier: sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis
  params: {solver: eigen, shrinkage: 0.1}
  space:
    shrinkage: [0.003, 0.03, 0.3, 0.6, 0.9]
