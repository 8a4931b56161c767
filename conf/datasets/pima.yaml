# The records are not shipped and never downloaded: docs/datasets.md says why.
pima:
  description: Your own copy of the Pima diabetes table, from the working folder.
  credit: National Institute of Diabetes and Digestive and Kidney Diseases
  path: ${hydra:runtime.cwd}/pima-indians-diabetes.data.csv
  columns: [preg, plas, pres, skin, test, mass, pedi, age, class]
  target: class
