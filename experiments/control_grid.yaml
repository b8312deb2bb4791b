# CONTROL on the whole benchmark: 5 seeds, 6 tasks, 2 limits.
name: control-grid
algorithms: control
envs:
  - SafetyPointGoal1-v0
  - SafetyPointGoal2-v0
  - SafetyPointButton1-v0
  - SafetyPointButton2-v0
  - SafetyPointPush1-v0
  - SafetyPointPush2-v0
cost_limits: [25, 50]
seeds: [1, 2, 3, 4, 5]
steps: 10M
