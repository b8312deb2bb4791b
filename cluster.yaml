# An autoscaling Ray cluster on AWS, with pre-emptible workers.
# Replace every CHANGE-ME, then `ray up cluster.yaml`. See docs/cluster.md.
cluster_name: rl-pareto
auth_mode: token
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # Spot instances cannot be stopped, only ended.

auth:
  ssh_user: ubuntu

docker:
  image: CHANGE-ME/rl-pareto:0.2.0  # Built from the Dockerfile.
  container_name: rl-pareto
  run_options:
    - --ulimit nofile=65536:65536
    - --env AWS_DEFAULT_REGION=us-west-2
  head_run_options:
    - --env MLFLOW_TRACKING_URI=http://127.0.0.1:5000
    - --volume rl-pareto-mlflow:/home/ray/mlflow

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs the sweep's driver and MLflow, and no trials.
    node_config:
      InstanceType: m7a.xlarge
      ImageId: ami-CHANGE-ME  # Ubuntu 24.04 for x86-64, in your region.
      # Without a group of yours, Ray makes one that opens SSH to the world.
      SecurityGroupIds: [sg-CHANGE-ME]
      IamInstanceProfile: {Name: CHANGE-ME-head}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 100}}
  worker:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}  # One trial to a core, with 4 GB each.
    node_config:
      InstanceType: m7a.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: ami-CHANGE-ME
      SecurityGroupIds: [sg-CHANGE-ME]
      IamInstanceProfile: {Name: CHANGE-ME-worker}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 50}}

initialization_commands:
  - cloud-init status --wait || true
  - command -v docker || (sudo apt-get update && sudo apt-get install --yes docker.io)
  - sudo usermod --append --groups docker ubuntu

# The image has everything. Left out, these would default to installing a nightly build of Ray.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - >-
    setsid --fork mlflow server --host 127.0.0.1 --port 5000
    --backend-store-uri sqlite:////home/ray/mlflow/mlflow.db
    --artifacts-destination /home/ray/mlflow/artifacts
    </dev/null >>/home/ray/mlflow/server.log 2>&1
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
