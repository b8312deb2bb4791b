# CONTROL as its paper prints it, in both readings of the re-balancing.
name: as-printed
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
  # Appendix F: one tanh layer, two critics and fixed noise, on the observations as they are.
  hidden: [64]
  critic_hidden: [64]
  activation: tanh
  shared_critic: false
  learn_std: false
  symmetry: false
  obstacle_powers: [1]
  box_powers: [1]
  initial_drive: 0
  normalise_observations: false
  # Ten episodes an iteration, used whole 50 times.
  num_envs_per_env_runner: 10
  rollout_fragment_length: 1000
  rollouts_per_iteration: 1
  minibatch_size: 10000
  num_epochs: 50
  critic_epochs: 50
  stop_kl: 0.02  # Not in the paper: a guard against 50 passes running away.
  lr: 0.0012
  critic_lr: 0.001
  final_lr_fraction: 1
  gamma: 0.99
  gae_lambda: 0.95
  # It aims at the limit itself, and ships its last policy.
  cost_window: 10
  cost_margin: 0
  candidates: 1
