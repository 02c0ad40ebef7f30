"""Networks, and their assembly from a config."""
