"""From counts to a verdict: calibration, refined weights, cut-offs and explanation."""
