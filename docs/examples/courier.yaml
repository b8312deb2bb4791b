name: courier
algorithms: control
envs:
  - id: courier:Courier-v0
    kwargs: {school_share: 0.5}
cost_limits: 2
steps: 100k
