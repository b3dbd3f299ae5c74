"""Walk at a commanded twist, with the head where it is asked to be."""
