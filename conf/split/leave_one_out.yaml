# A fold for each row or, if the dataset has a `group`, for each group.
kind: leave_one_out
