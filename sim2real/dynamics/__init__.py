"""Rigid-body dynamics of a tree of links, for many environments at once.

`Dynamics` is the library. It and the `aba` engine run the same passes, which are Warp functions of any scalar. Outside
`link_frame`, all their spatial quantities have the world's axes and their origin at the base. No transform is then
needed between links, and float32 stays accurate however far the robot has walked.
"""

from sim2real.dynamics.inverse_inertia import inverse_inertia_stages
from sim2real.dynamics.library import Dynamics, Motion

__all__ = ["Dynamics", "Motion", "inverse_inertia_stages"]
