lda:
  description: Linear discriminant analysis
  classifier: sklearn.discriminant_analysis.LinearDiscriminantAnalysis
