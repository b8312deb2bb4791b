# Fixed mixes of reward and cost, to trace the front between them.
name: linear
algorithms: linear
envs: [SafetyPointGoal1-v0, SafetyPointGoal2-v0]
seeds: [1, 2, 3]
steps: 10M
settings:
  cost_weight: [0.1, 0.3, 0.5, 0.7, 0.9]
