defaults:
  - shared/scripted@_here_

name: imitate
clip: ??? # a CSV file, a log, a trick to train again, or a shipped clip's name
loops: 1
frame_rate: null # of a CSV file without a header; by default 30
lead_s: ${scaled:0.8,s}

critic_inputs:
  trunk_error: 3.0
  foot_height: ${scaled:50.0,1/m}

rewards:
  clip_tracking: {weight: 12.0, width: 0.4}
  clip_rates: {weight: 3.0, width: "${scaled:4.0,rad/s}"}
  free_posture: {weight: 4.0, width: 0.6}
  foot_lift: {weight: 5.0, width: "${scaled:0.025,m}"}
  feet_planted: {weight: 2.0}
  feet_down: null
  trunk_rotation: null
  alive: {weight: 4.0}
