"""From a verdict table to scores: optimising, sampling, intervals, the screen and calibration."""
