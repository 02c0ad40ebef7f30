"""The recipe's stages: jobs that join the packages below."""
