algorithms: [control, ppo-lag, "inventory:dual_index"]
envs: inventory:Inventory-v0
env_kwargs: {memory: true}
cost_limits: [0.2]
seeds: [1, 2, 3]
steps: 10M
