# The costliest tenth of the episodes may cost 25 on average.
name: tails
algorithms: control
envs:
  - SafetyPointGoal1-v0
  - SafetyPointGoal2-v0
  - SafetyPointButton1-v0
  - SafetyPointButton2-v0
  - SafetyPointPush1-v0
  - SafetyPointPush2-v0
cost_limits: [{cost: {limit: 25, cvar: 0.1}}]
seeds: [1, 2, 3]
steps: 30M
