"""Pictures of fits, drawn from plain arrays. Only `figure` and the modules that it uses import matplotlib."""
