"""The type of a NumPy array, whatever its shape."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
