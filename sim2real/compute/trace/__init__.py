"""Turns array code on a batch's fields, written for NumPy or torch, into kernels. `recorder` is the way in."""
