"""Follow a clip of key poses or frames, with the phase as a clock."""
