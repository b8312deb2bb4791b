# The long recipe: CONTROL's defaults, for three times the steps.
name: long
algorithms: control
envs:
  - SafetyPointGoal1-v0
  - SafetyPointGoal2-v0
  - SafetyPointButton1-v0
  - SafetyPointButton2-v0
  - SafetyPointPush1-v0
  - SafetyPointPush2-v0
cost_limits: [25, 10]
seeds: [1, 2, 3]
steps: 30M
