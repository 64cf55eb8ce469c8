"""From a predictor and rows to a certificate, and the checks of one."""
