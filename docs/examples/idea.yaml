algorithms:
  - name: my_lab:IDEA
    settings: {network: "my_lab:Residual", width: 16, pull: [0.1, 1]}
  - control
  - cppo-pid
  - focops
  - cup
  - p3o
  - ipo
  - pcpo
  - crpo
envs: courier:Courier-v0
cost_limits: 2
seeds: [1, 2, 3]
steps: 100k
settings: {entropy_coeff: 0.001}
