"""The spiked model of Donoho, Gavish and Johnstone (2013)."""
