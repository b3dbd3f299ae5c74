engine: mujoco
lanes: null
threads: null
