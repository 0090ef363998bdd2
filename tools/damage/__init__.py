"""The damage sweep; see docs/fault-testing.md."""
