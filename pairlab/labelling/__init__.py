"""Label texts from few labels: the few-shot fit, its estimates, and the sheet."""
