"""The parts of bench/vectors."""
