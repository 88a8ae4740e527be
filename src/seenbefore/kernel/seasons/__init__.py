"""What the time of day, the day of the week and other cycles say of each channel."""
