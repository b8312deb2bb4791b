algorithms: [control, ppo-lag, "reactor:cooling"]
envs: reactor:Reactor-v0
cost_limits: [2]
seeds: [1, 2, 3]
steps: 10M
