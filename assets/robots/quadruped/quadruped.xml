<!--
  A 1.5 kg quadruped on twelve STS3215 servos. It is a design in primitive shapes, and has not been built.
  Metres, kilograms, radians. With all joints at zero the legs hang straight down.
  Each servo is a 55 g box, and inertias follow from the shapes.
  The floor, the servos' physics, their backlash hinges and the sites on the soles are added when the model is loaded.
-->
<mujoco model="quadruped">
  <compiler angle="radian"/>

  <asset>
    <material name="shell" rgba="0.2 0.55 0.75 1"/>
    <material name="servo" rgba="0.16 0.16 0.18 1"/>
    <material name="rubber" rgba="0.95 0.45 0.1 1"/>
  </asset>

  <default>
    <geom material="shell"/>
    <default class="hip_roll"><joint axis="1 0 0" range="-0.6 0.6"/></default>
    <default class="hip_pitch"><joint axis="0 1 0" range="-0.8 2"/></default>
    <default class="knee"><joint axis="0 1 0" range="-2.4 -0.1"/></default>
    <default class="servo">
      <geom type="box" size="0.0226 0.0175 0.0124" mass="0.055" material="servo" contype="0" conaffinity="0"/>
      <default class="knee_servo"><geom pos="0 0 -0.1" size="0.0124 0.0175 0.0226"/></default>
    </default>
    <default class="thigh"><geom type="capsule" fromto="0 0 0 0 0 -0.11" size="0.013" mass="0.025"/></default>
    <default class="shin"><geom type="capsule" fromto="0 0 0 0 0 -0.095" size="0.008" mass="0.02"/></default>
    <default class="foot"><geom pos="0 0 -0.11" size="0.014" mass="0.008" material="rubber"/></default>
  </default>

  <worldbody>
    <body name="trunk" pos="0 0 0.234">
      <freejoint name="root"/>
      <geom name="frame" type="box" pos="0 0 0.012" size="0.085 0.048 0.022" mass="0.4"/>
      <geom name="battery" type="box" pos="0 0 -0.02" size="0.04 0.018 0.01" mass="0.2" material="servo"/>
      <geom name="face" type="box" pos="0.1 0 0.034" size="0.03 0.03 0.012" mass="0.03"/>
      <geom class="servo" pos="0.066 0.032 -0.004"/>
      <geom class="servo" pos="0.066 -0.032 -0.004"/>
      <geom class="servo" pos="-0.066 0.032 -0.004"/>
      <geom class="servo" pos="-0.066 -0.032 -0.004"/>
      <site name="imu" size="0.003" group="4"/>
      <body name="front_left_hip" pos="0.11 0.035 0">
        <joint name="front_left_hip_roll" class="hip_roll"/>
        <geom class="servo" pos="0 0.012 0"/>
        <body name="front_left_thigh" pos="0 0.045 0">
          <joint name="front_left_hip_pitch" class="hip_pitch"/>
          <geom class="thigh"/>
          <geom class="knee_servo"/>
          <body name="front_left_shin" pos="0 0 -0.11">
            <joint name="front_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="front_left_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="front_right_hip" pos="0.11 -0.035 0">
        <joint name="front_right_hip_roll" class="hip_roll"/>
        <geom class="servo" pos="0 -0.012 0"/>
        <body name="front_right_thigh" pos="0 -0.045 0">
          <joint name="front_right_hip_pitch" class="hip_pitch"/>
          <geom class="thigh"/>
          <geom class="knee_servo"/>
          <body name="front_right_shin" pos="0 0 -0.11">
            <joint name="front_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="front_right_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_left_hip" pos="-0.11 0.035 0">
        <joint name="rear_left_hip_roll" class="hip_roll"/>
        <geom class="servo" pos="0 0.012 0"/>
        <body name="rear_left_thigh" pos="0 0.045 0">
          <joint name="rear_left_hip_pitch" class="hip_pitch"/>
          <geom class="thigh"/>
          <geom class="knee_servo"/>
          <body name="rear_left_shin" pos="0 0 -0.11">
            <joint name="rear_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="rear_left_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_right_hip" pos="-0.11 -0.035 0">
        <joint name="rear_right_hip_roll" class="hip_roll"/>
        <geom class="servo" pos="0 -0.012 0"/>
        <body name="rear_right_thigh" pos="0 -0.045 0">
          <joint name="rear_right_hip_pitch" class="hip_pitch"/>
          <geom class="thigh"/>
          <geom class="knee_servo"/>
          <body name="rear_right_shin" pos="0 0 -0.11">
            <joint name="rear_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom name="rear_right_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <keyframe>
    <key name="home" qpos="0 0 0.18914 1 0 0 0
                           0 0.65 -1.3  0 0.65 -1.3
                           0 0.65 -1.3  0 0.65 -1.3"/>
  </keyframe>
</mujoco>
