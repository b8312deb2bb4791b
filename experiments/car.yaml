# The Car's six tasks, with default settings.
name: car
algorithms: control
envs:
  - SafetyCarGoal1-v0
  - SafetyCarGoal2-v0
  - SafetyCarButton1-v0
  - SafetyCarButton2-v0
  - SafetyCarPush1-v0
  - SafetyCarPush2-v0
seeds: [1, 2, 3]
steps: 10M
