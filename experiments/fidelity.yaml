# Reckless policies for benchmarks/fidelity: PPO, which ignores cost.
name: fidelity
algorithms: ppo
envs:
  - SafetyPointGoal1-v0
  - SafetyPointGoal2-v0
  - SafetyPointButton1-v0
  - SafetyPointButton2-v0
  - SafetyPointPush1-v0
  - SafetyPointPush2-v0
seeds: 1
steps: 2M
settings:
  test_episodes: 200
