"""Articulated-body passes over a tree of links, as Warp functions of any scalar.

All spatial quantities have the world's axes and their origin at the base. No transform is needed between links, and
float32 stays accurate however far the robot has walked.
"""
