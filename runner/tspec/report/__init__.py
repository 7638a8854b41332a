"""What a run tells people and CI servers: the console, and reports in JSON, JUnit XML and HTML."""
