"""What is set up once: the settings file, providers' hosts, a service, and records of runs."""
