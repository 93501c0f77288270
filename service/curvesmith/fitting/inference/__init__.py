"""What a fit says about itself: metrics, intervals, bands and diagnostics."""
