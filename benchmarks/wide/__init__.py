"""Every model, option and route beside its best peer, at three sizes and through each interface."""
