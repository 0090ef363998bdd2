"""Real processes under real faults. docs/fault-testing.md is the manual; read __main__.py first."""
