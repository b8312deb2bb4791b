# CPO on CartPole, by conjugate gradient iterations and by trust region.
name: cpo-cartpole
algorithms:
  - {name: cpo, settings: {cg_iterations: [10, 20, 50, 100]}}
  - {name: cpo, settings: {max_kl: [0.001, 0.05, 0.1]}}
envs: ConstrainedCartPole-v0
cost_limits: 3
steps: 400k
seeds: [0, 1, 2, 3, 4]
settings:
  hidden: [100, 100]
  rollout_fragment_length: 250  # Of 16 environments: 4,000 steps an iteration.
  fisher_samples: 500
  final_lr_fraction: 1
  cpo_margin_gain: 0
  min_cost_margin: 0
  test_episodes: 100
  cg_error_bound: true
