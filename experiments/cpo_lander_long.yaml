# CPO on LunarLander for 300 iterations.
name: cpo-lander-long
algorithms: cpo
envs: ConstrainedLunarLander-v0
cost_limits: 20
steps: 1.2M
seeds: [0, 1, 2, 3, 4]
settings:
  hidden: [100, 100]
  rollout_fragment_length: 250  # Of 16 environments: 4,000 steps an iteration.
  fisher_samples: 500
  final_lr_fraction: 1
  cpo_margin_gain: 0
  min_cost_margin: 0
  test_episodes: 100
