<!--
  The Microduck on rollers: each foot is a blade with two passive wheels in line. The rest is as in microduck.xml.
  The bearings' friction is an assumption. A wheel is a short capsule, so that MuJoCo grips it alike on every heading.
  Metres, kilograms, radians.
  With all joints at zero every link has the trunk's axes: x forward, y left, z up.
  Masses, inertias and joint placements are Pollen Robotics' CAD figures; see NOTICE.
  The floor, the servos and their backlash hinges are added when the model is loaded.
-->
<mujoco model="microduck_rollers">
  <compiler angle="radian"/>

  <asset>
    <material name="feather" rgba="0.98 0.84 0.25 1"/>
    <material name="beak" rgba="0.95 0.45 0.1 1"/>
    <material name="servo" rgba="0.16 0.16 0.18 1"/>
  </asset>

  <default>
    <site size="0.003" group="4"/>
    <default class="visual"><geom contype="0" conaffinity="0" group="2"/></default>
    <default class="hull"><geom group="3"/></default>
    <default class="shell"><geom material="feather"/></default>
    <default class="servo"><geom material="servo"/></default>
    <default class="wheel">
      <joint axis="0 1 0" frictionloss="0.0003" armature="2e-6"/>
      <geom type="capsule" size="0.015 0.0005" zaxis="0 1 0" priority="1" friction="1" group="3"/>
    </default>
  </default>

  <worldbody>
    <body name="trunk" pos="0 0 0.1411">
      <freejoint name="root"/>
      <inertial pos="-0.0226332 -2.70828e-05 0.00280064" mass="0.199224"
                fullinertia="0.000123975 0.000145931 0.000115351 7.1651e-08 -2.06915e-05 1.32429e-07"/>
      <geom name="trunk_shell" class="hull" type="box" pos="-0.00595 -0.00025 0.02114" size="0.04045 0.032 0.02089"/>
      <geom name="battery" class="servo" type="box" pos="-0.03594 0 -0.00385" size="0.01028 0.0193 0.0354"/>
      <geom class="visual" type="ellipsoid" pos="-0.01 0 0.017" size="0.052 0.038 0.029" material="feather"/>
      <geom class="visual" type="ellipsoid" pos="-0.055 0 0.034" euler="0 0.7 0" size="0.022 0.018 0.008" material="feather"/>
      <site name="imu" pos="-0.021 6.641e-05 -0.0146984"/>
      <body name="left_hip_yaw_link" pos="0.006 0.0175 -0.005">
        <joint name="left_hip_yaw" axis="0 0 -1" range="-0.4363323 0.5235988"/>
        <inertial pos="0.00099414 0 -0.0168917" mass="0.0230406"
                  fullinertia="3.41752e-06 4.1964e-06 2.3265e-06 0 5.0881e-08 0"/>
        <geom class="visual" type="box" pos="0.001 0 -0.017" size="0.0145 0.01 0.017" material="servo"/>
        <body name="left_hip_roll_link" pos="0.0165 0 -0.0125">
          <joint name="left_hip_roll" axis="1 0 0" range="-0.3839724 0.3839724"/>
          <inertial pos="-0.00829992 0.014815 1.62e-08" mass="0.00618934"
                    fullinertia="6.51588e-07 8.60626e-07 1.15753e-06 3.89882e-07 0 0"/>
          <geom class="visual" type="ellipsoid" pos="-0.01075 0.00672 0" size="0.01725 0.01622 0.0095" material="servo"/>
          <body name="left_thigh" pos="-0.0185 0.025 0">
            <joint name="left_hip_pitch" axis="0 1 0" range="-1.570796 1.570796"/>
            <inertial pos="-0.0228838 0.0134531 -0.006766" mass="0.0482067"
                      fullinertia="1.03691e-05 1.98269e-05 1.68753e-05 -3.89298e-07 -4.41852e-06 -2.27982e-07"/>
            <geom name="left_thigh" class="shell" type="capsule" fromto="0 0.014 0 -0.0358 0.014 -0.022" size="0.014"/>
            <body name="left_shin" pos="-0.0357771 -0.004 -0.022">
              <joint name="left_knee" axis="0 -1 0" range="-1.570796 1.570796"/>
              <inertial pos="0 0.00953505 -0.0318937" mass="0.0215844"
                        fullinertia="5.25056e-06 4.33925e-06 2.15507e-06 0 0 7.65005e-07"/>
              <geom name="left_shin" class="servo" type="capsule" fromto="0 -0.002 0 0 -0.002 -0.038" size="0.008"/>
              <geom name="left_ankle_servo" class="servo" type="box" pos="0 0.0115 -0.0345" size="0.01 0.0145 0.017"/>
              <body name="left_foot" pos="0 0.026 -0.042">
                <joint name="left_ankle" axis="0 1 0" range="-1.570796 1.570796"/>
                <inertial pos="0.00680626 -0.0151851 -0.0143677" mass="0.02087"
                          fullinertia="4.85529e-06 8.22681e-06 9.6767e-06 -5.6657e-08 3.18897e-07 1.31522e-07"/>
                <geom name="left_blade" type="box" pos="0.007 -0.0147 -0.024" size="0.03 0.008 0.008" material="beak"/>
                <body name="left_front_wheel" pos="0.0395 -0.0147 -0.0325" childclass="wheel">
                  <joint name="passive_left_front_wheel"/>
                  <inertial pos="0 0 0" mass="0.00447401" diaginertia="2.8556e-07 5.3687e-07 2.8556e-07"/>
                  <geom name="left_front_wheel"/>
                  <geom class="visual" type="cylinder" size="0.015 0.004" zaxis="0 1 0" material="servo"/>
                </body>
                <body name="left_rear_wheel" pos="-0.0255 -0.0147 -0.0325" childclass="wheel">
                  <joint name="passive_left_rear_wheel"/>
                  <inertial pos="0 0 0" mass="0.00447401" diaginertia="2.8556e-07 5.3687e-07 2.8556e-07"/>
                  <geom name="left_rear_wheel"/>
                  <geom class="visual" type="cylinder" size="0.015 0.004" zaxis="0 1 0" material="servo"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="neck" pos="0.026 0.0145 0.0324215">
        <joint name="neck_pitch" axis="0 -1 0" range="-1.570796 1.047198"/>
        <inertial pos="0 -0.0141665 0.025" mass="0.0368414"
                  fullinertia="1.72925e-05 1.63707e-05 3.12694e-06 0 0 0"/>
        <geom name="neck" class="shell" type="capsule" fromto="0 -0.0145 0 0 -0.0145 0.05" size="0.0125"/>
        <body name="head_pitch_link" pos="0 0 0.05">
          <joint name="head_pitch" axis="0 1 0" range="-1.570796 1.570796"/>
          <inertial pos="6.5e-09 -0.0145 0.0116641" mass="0.00572"
                    fullinertia="1.09186e-06 5.12111e-07 9.66855e-07 0 0 0"/>
          <geom class="visual" type="box" pos="0 -0.0145 0.006" size="0.009 0.014 0.012" material="feather"/>
          <body name="head_yaw_link" pos="0 -0.0145 0.0186931">
            <joint name="head_yaw" axis="0 0 1" range="-2.96706 2.96706"/>
            <inertial pos="-0.000166657 -0.00500964 0.0178065" mass="0.0486"
                      fullinertia="6.97903e-06 8.10293e-06 9.57884e-06 3.21657e-07 -3.4797e-08 3.4295e-07"/>
            <body name="head" pos="-0.0179 0 0.0145">
              <joint name="head_roll" axis="-1 0 0" range="-0.4363323 0.4363323"/>
              <inertial pos="0.0324761 0.00120047 0.00460523" mass="0.188766"
                        fullinertia="0.000149882 0.0002541 0.000320811 -4.18477e-06 -6.57153e-06 -6.32293e-07"/>
              <geom name="head" class="hull" type="box" pos="0.02284 -1e-05 0.01867" size="0.06134 0.0458 0.02317"/>
              <geom name="beak" class="hull" type="box" pos="0.04335 0 -0.00271" size="0.03435 0.04571 0.01471"/>
              <geom class="visual" type="ellipsoid" pos="0.008 0 0.011" size="0.047 0.044 0.032" material="feather"/>
              <geom class="visual" type="ellipsoid" pos="0.049 0 0.002" size="0.036 0.028 0.008" material="beak"/>
              <geom class="visual" type="ellipsoid" pos="0.044 0 -0.007" size="0.034 0.026 0.006" material="beak"/>
              <geom class="visual" type="sphere" pos="0.036 0.024 0.023" size="0.007" material="servo"/>
              <geom class="visual" type="sphere" pos="0.036 -0.024 0.023" size="0.007" material="servo"/>
              <site name="beak_tip" pos="0.0777383 0 -0.00809334"/>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_yaw_link" pos="0.006 -0.0175 -0.005">
        <joint name="right_hip_yaw" axis="0 0 -1" range="-0.5235988 0.4363323"/>
        <inertial pos="0.00099414 0 -0.0168917" mass="0.0230406"
                  fullinertia="3.41752e-06 4.1964e-06 2.3265e-06 0 5.0881e-08 0"/>
        <geom class="visual" type="box" pos="0.001 0 -0.017" size="0.0145 0.01 0.017" material="servo"/>
        <body name="right_hip_roll_link" pos="0.0165 0 -0.0125">
          <joint name="right_hip_roll" axis="1 0 0" range="-0.3839724 0.3839724"/>
          <inertial pos="-0.00829992 -0.014815 -1.62e-08" mass="0.00618934"
                    fullinertia="6.51588e-07 8.60626e-07 1.15753e-06 -3.89882e-07 0 0"/>
          <geom class="visual" type="ellipsoid" pos="-0.01075 -0.00672 0" size="0.01725 0.01622 0.0095" material="servo"/>
          <body name="right_thigh" pos="-0.0185 -0.025 0">
            <joint name="right_hip_pitch" axis="0 -1 0" range="-1.570796 1.570796"/>
            <inertial pos="-0.0228838 -0.0134531 -0.006766" mass="0.0482067"
                      fullinertia="1.03691e-05 1.98269e-05 1.68753e-05 3.89298e-07 -4.41852e-06 2.27982e-07"/>
            <geom name="right_thigh" class="shell" type="capsule" fromto="0 -0.014 0 -0.0358 -0.014 -0.022" size="0.014"/>
            <body name="right_shin" pos="-0.0357771 0.004 -0.022">
              <joint name="right_knee" axis="0 1 0" range="-1.570796 1.570796"/>
              <inertial pos="0 -0.00953505 -0.0318937" mass="0.0215844"
                        fullinertia="5.25056e-06 4.33925e-06 2.15507e-06 0 0 -7.65005e-07"/>
              <geom name="right_shin" class="servo" type="capsule" fromto="0 0.002 0 0 0.002 -0.038" size="0.008"/>
              <geom name="right_ankle_servo" class="servo" type="box" pos="0 -0.0115 -0.0345" size="0.01 0.0145 0.017"/>
              <body name="right_foot" pos="0 -0.026 -0.042">
                <joint name="right_ankle" axis="0 -1 0" range="-1.570796 1.570796"/>
                <inertial pos="0.00680626 0.0151851 -0.0143677" mass="0.02087"
                          fullinertia="4.85529e-06 8.22681e-06 9.6767e-06 5.6657e-08 3.18897e-07 -1.31522e-07"/>
                <geom name="right_blade" type="box" pos="0.007 0.0147 -0.024" size="0.03 0.008 0.008" material="beak"/>
                <body name="right_front_wheel" pos="0.0395 0.0147 -0.0325" childclass="wheel">
                  <joint name="passive_right_front_wheel"/>
                  <inertial pos="0 0 0" mass="0.00447401" diaginertia="2.8556e-07 5.3687e-07 2.8556e-07"/>
                  <geom name="right_front_wheel"/>
                  <geom class="visual" type="cylinder" size="0.015 0.004" zaxis="0 1 0" material="servo"/>
                </body>
                <body name="right_rear_wheel" pos="-0.0255 0.0147 -0.0325" childclass="wheel">
                  <joint name="passive_right_rear_wheel"/>
                  <inertial pos="0 0 0" mass="0.00447401" diaginertia="2.8556e-07 5.3687e-07 2.8556e-07"/>
                  <geom name="right_rear_wheel"/>
                  <geom class="visual" type="cylinder" size="0.015 0.004" zaxis="0 1 0" material="servo"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <contact>
    <!-- The real neck reaches into the head's shell. -->
    <exclude body1="neck" body2="head"/>
    <!-- The capsules are wider than the wheels. -->
    <exclude body1="left_shin" body2="left_front_wheel"/>
    <exclude body1="left_shin" body2="left_rear_wheel"/>
    <exclude body1="right_shin" body2="right_front_wheel"/>
    <exclude body1="right_shin" body2="right_rear_wheel"/>
  </contact>

  <keyframe>
    <key name="home" qpos="0 0 0.1411 1 0 0 0
                           0 -0.08726646 -0.457924 -0.00494 0.452984 0 0
                           0.3490659 0.3490659 0 0
                           0 0.08726646 0.457924 0.00494 -0.452984 0 0"/>
  </keyframe>
</mujoco>
