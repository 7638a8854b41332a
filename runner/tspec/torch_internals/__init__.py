"""The only place that uses private parts of torch. Each has a test, which shows when a release of torch changes it."""
