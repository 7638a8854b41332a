raise SystemExit("validating a spec must not run its code")
