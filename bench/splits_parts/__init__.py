"""The parts of bench/splits."""
