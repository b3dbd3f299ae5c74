engine: mujoco_warp
lanes: null
threads: null
max_contacts: 48 # in each environment; a step that has more counts as unsolved
