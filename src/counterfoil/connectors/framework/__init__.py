"""What every connector is built on: providers, operations, bindings and their settings."""
