"""The jobs that the package offers, and that the commands do."""
