# The CONTROL paper's Table 1: nine methods at a limit of 25.
name: table1
algorithms: [control, ppo-lag, trpo-lag, cpo, control-r, control-p, mgda, ppo, trpo]
envs:
  - SafetyPointGoal1-v0
  - SafetyPointGoal2-v0
  - SafetyPointButton1-v0
  - SafetyPointButton2-v0
  - SafetyPointPush1-v0
  - SafetyPointPush2-v0
cost_limits: 25
seeds: [1, 2, 3, 4, 5]
steps: 10M
