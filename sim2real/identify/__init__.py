"""Records a servo on BAM's pendulum bench, and fits it to such logs.

Its public face is the commands `sim2real record` and `sim2real identify`. Recording needs no more than `drive` does.
"""
