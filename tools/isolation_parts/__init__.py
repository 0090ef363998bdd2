"""The parts of bench/isolation. Each yields figures, and docs/admission.md describes its method."""
