# Any scikit-learn splitter: split._target_ names it, and the other keys are its arguments.
kind: splitter
