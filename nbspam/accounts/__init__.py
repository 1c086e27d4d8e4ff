"""The accounts that `sort` looks after: settings, providers, the service, and records of runs."""
