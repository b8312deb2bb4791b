# The CONTROL paper's Table 2: CONTROL and the Lagrangians at a limit of 50.
name: table2
algorithms: [control, ppo-lag, trpo-lag]
envs:
  - SafetyPointGoal1-v0
  - SafetyPointGoal2-v0
  - SafetyPointButton1-v0
  - SafetyPointButton2-v0
  - SafetyPointPush1-v0
  - SafetyPointPush2-v0
cost_limits: 50
seeds: [1, 2, 3, 4, 5]
steps: 10M
