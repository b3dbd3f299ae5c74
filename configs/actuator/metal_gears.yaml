# Newer Microducks: the metal-gear XL330 at both hip pitches, both knees and the neck.
defaults:
  - bam_backlash

joints:
  "*_hip_pitch": &metal {params: xl330_metal/m6, max_supply_current: 1.0}
  "*_knee": *metal
  neck_pitch: *metal
