# The baselines on Goal1.
name: goal1
algorithms: [ppo, trpo, ppo-lag, trpo-lag, cpo]
envs: SafetyPointGoal1-v0
cost_limits: 25
seeds: [1, 2, 3]
steps: 10M
