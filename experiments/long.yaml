# The long recipe: three times the steps, in rollouts three times as large.
name: long
algorithms: control
envs:
  - SafetyPointGoal1-v0
  - SafetyPointGoal2-v0
  - SafetyPointButton1-v0
  - SafetyPointButton2-v0
  - SafetyPointPush1-v0
cost_limits: [25, 10]
seeds: [1, 2, 3]
steps: 30M
settings:
  num_envs_per_env_runner: 192
  minibatch_size: 2000
  std_lr_factor: 0.2  # The action noise must last longer.
  gamma: 0.99  # Only Push2 needs the default's longer horizon.
