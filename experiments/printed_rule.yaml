# CONTROL's update as its paper prints it, but with the default networks and passes.
name: printed-rule
algorithms: control
envs: [SafetyPointGoal1-v0, SafetyPointGoal2-v0]
cost_limits: 25
seeds: [1, 2, 3, 4, 5]
steps: 10M
settings:
  rebalance_on: [normalised, raw]
  threshold_rule: printed
  initial_threshold: 0.5
  reward_floor: 0
  unit_step: false
  standardise: neither
  cost_margin: 0
  candidates: 1
