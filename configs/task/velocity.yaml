defaults:
  - shared/usual@_here_
  - _self_

name: velocity
pace: ${bearable_pace:} # usual; or stroll, for a biped whose servos would run too hot: low speeds and slow steps
episode_s: ${scaled:4.0,s} # Most falls come in the first steps from the home pose, so there must be many of those.
action_scale: ${by_stiffness:1.0,0.2} # A target must cover the motion, and what the servo gives way under its load.
action_clip: ${by_stiffness:3.0,6.0} # Smaller actions must still reach as far as a joint moves.

commands:
  vx_range: ["${scaled:${by_pace:-0.22,-0.1},m/s}", "${scaled:${by_pace:${by_speed:0.45,0.4},0.12},m/s}"]
  vy_range: ["${scaled:${by_pace:-0.15,-0.06},m/s}", "${scaled:${by_pace:0.15,0.06},m/s}"]
  yaw_rate_range: ["${scaled:${by_pace:-1.2,-0.8},rad/s}", "${scaled:${by_pace:1.2,0.8},rad/s}"]
  least_twist: ["${scaled:0.05,m/s}", "${scaled:0.04,m/s}", "${scaled:0.25,rad/s}"]
  interval_range: ["${scaled:2.0,s}", "${scaled:4.0,s}"]
  stand_share: 0.12
  turn_share: 0.12
  straight_share: ${by_pace:0.3,0.25}
  sideways_share: ${by_pace:0.1,0.22}
  slow_share: 0.0
  head_share: 0.5
  head_limits: 0.3
  head_rim_share: 0.0
  rim_share: 0.15
  body_share: 0.0
  body_height_range: [0.0, 0.0]
  body_tilt_limit: 0.0
  easy_share: 1.0
twist_smoothing: ${smoothing:0.1}
command_smoothing: 1.0
head_smoothing: ${smoothing:0.1}
calibrate: ${by_pace:false,true} # A stroll's penalties make it fall short of its commands.

input_scales:
  base_ang_vel: ${scaled:0.5,s}
  projected_gravity: 5.0
  joint_pos: 4.0
  joint_vel: ${scaled:0.4,s}
  actions: 1.5
  twist: ["${scaled:5.0,s/m}", "${scaled:10.0,s/m}", "${scaled:1.5,s}"]
  head_command: 4.0
  body_command: 0.0 # Never trained, so it must do nothing on the robot.
critic_inputs:
  true_twist: ${scaled:5.0,s/m}
  true_tilt: 5.0
  true_bounce: ${scaled:8.0,s/m}
  trunk_com: ${scaled:70.0,1/m}
  twist_error: ${scaled:8.0,s/m}
  foot_contact: 1.0
  foot_time: ${scaled:5.0,1/s}
  foot_height: ${scaled:50.0,1/m}
  trunk_height: ${scaled:50.0,1/m}
  head_error: 3.0
  conditions: 0.5

rewards:
  planar_tracking: {weight: 3.5, easy_weight: 2.0, width: "${scaled:0.18,m/s}"}
  planar_precision: {weight: 2.0, width: "${scaled:0.05,m/s}"}
  planar_miss: # Four slow legs otherwise save their current by falling short.
    weight: ${scaled:${by_pace:${by_feet:-25.0,${by_speed:-25.0,-70.0}},-80.0},s/m}
    easy_weight: 0.0
  progress: {weight: 4.0}
  yaw_tracking: # Stiff legs twist the trunk at each step, which blurs it. Four legs try a turn only if it is wide.
    weight: ${by_feet:${by_stiffness:1.5,2.4},4.0}
    width: ${scaled:${by_feet:0.5,1.2},rad/s}
  yaw_precision: {weight: "${by_feet:${by_stiffness:1.5,3.0},1.5}", width: "${scaled:0.2,rad/s}"}
  yaw_miss: {weight: "${scaled:${by_pace:-4.0,-8.0},s}", easy_weight: 0.0}
  flight_time: # Turning a heavy rotor round takes more current than standing does, so a stroll's steps are slow.
    weight: ${by_pace:3.0,4.5}
    enough: ${scaled:${by_pace:${by_feet:0.08,${by_speed:0.125,0.06}},0.2},s}
    longest: ${scaled:${by_pace:0.3,0.47},s}
  swing_height: # Stiff legs, or four, otherwise lift their feet too little for long.
    weight: ${by_pace:${by_feet:${by_stiffness:3.0,4.5},4.0},7.5}
    easy_weight: ${by_pace:null,4.2}
    enough: ${scaled:${by_pace:0.012,0.011},m}
    longest: ${scaled:${by_pace:0.3,0.47},s}
  taking_turns: # A term whose weight is null is left out.
    weight: ${by_feet:null,12.0}
    enough: ${scaled:0.012,m}
    longest: ${scaled:0.3,s}
    smoothing: ${smoothing:0.04}
  standing: {weight: "${by_pace:12.0,18.0}", easy_weight: 5.0}
  stalling: # Under a high weight on heat, standing is otherwise the best answer to a slow command.
    weight: ${by_pace:${by_feet:-4.0,-15.0},-15.0}
    after: ${scaled:${by_pace:0.25,0.3},s}
  idle_steps: {weight: "${scaled:-300.0,1/m}", easy_weight: "${scaled:-150.0,1/m}"}
  upright: {weight: "${by_feet:1.0,2.0}", width: "${by_pace:0.224,0.35}"} # A stroll may waddle.
  posture: # Four legs must straighten from home's crouch to spare their knees.
    weight: ${by_pace:${by_feet:0.5,0.3},0.1}
    easy_weight: ${by_pace:2.0,0.5} # With the head's, it keeps the first steps from being learnt in a crouch.
    kinds: {roll: 0.15, pitch: 0.5, yaw: 0.3, foot: "${by_feet:0.35,0.5}"} # by a joint's axis; foot is the last of a leg
    widths: {} # by name, over those: {"*_knee": 0.4}
  head_tracking: {weight: "${if_head:1.0}", easy_weight: "${if_head:2.5}", width: 0.6}
  action_rate: # Four legs otherwise settle for quick, short steps, which strain their servos.
    weight: ${by_feet:${by_stiffness:-0.4,-0.24},${by_speed:-0.5,-0.05}}
    easy_weight: ${by_feet:-0.02,${by_speed:-0.15,0.0}}
    keeps_within: target_rate
  heating: # At a stroll a rising weight overshoots while the gait is still improving, and ends the walk.
    weight: ${by_pace:${by_feet:-3.0,${by_speed:-30.0,-1.0}},-25.0}
    easy_weight: ${by_pace:-0.5,-1.5}
    keeps_within: ${by_pace:copper_loss,null}
  straining:
    weight: ${by_pace:${by_feet:-3.0,${by_speed:-20.0,-1.0}},-10.0}
    easy_weight: 0.0
    above: ${by_pace:0.3,0.2}
    keeps_within: ${by_pace:rms_effort,null}
  overspeed: {weight: -20.0, easy_weight: 0.0, above: 0.55, keeps_within: speed}
  jolts: {weight: -35.0, easy_weight: 0.0, above: 0.55, keeps_within: acceleration}
  stop_load: {weight: "${by_pace:-2.0,-6.0}", easy_weight: "${by_pace:0.0,-2.0}", keeps_within: stop_force}
  foot_slip: # On four legs, one can be dragged.
    weight: ${scaled:${by_feet:-0.5,-2.6},s/m}
    easy_weight: ${by_feet:null,${scaled:-1.3,s/m}}
  trunk_rotation: {weight: "${scaled:${by_pace:-0.02,-0.005},s2}"}
  crowding: {weight: -1.0, margin: "${scaled:0.004,m}"}
  alive: {weight: "${by_pace:${by_feet:7.0,20.0},25.0}", easy_weight: 0.0}
fall_penalty: ${scaled:20.0,s}

curriculum:
  threshold: 0.3
  steps: ${ticks:${by_pace:4_000_000,2_000_000}}
