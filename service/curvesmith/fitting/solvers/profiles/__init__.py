"""Profile likelihood: how far a quantity can go, as the parameters adjust, before the fit suffers."""
