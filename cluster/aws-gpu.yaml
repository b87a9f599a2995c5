# Ray's launcher: a small head on AWS, and spot GPU workers that scale from 0 to 8.
# Fill in the values marked CHANGE, then, from the repository's root:
#   ray up cluster/aws-gpu.yaml           # also gives the nodes this machine's Ray token
#   ray dashboard cluster/aws-gpu.yaml    # forwards 127.0.0.1:8265 over SSH
cluster_name: faultsearch
max_workers: 8
idle_timeout_minutes: 3

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image ami-00000000000000000 # CHANGE: Ubuntu 24.04 with NVIDIA's driver
      IamInstanceProfile: # CHANGE: may use the bucket, start instances and pass the workers' role
        Name: faultsearch-head
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 100, VolumeType: gp3}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: g6.xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *image
      IamInstanceProfile: # CHANGE: may use the bucket
        Name: faultsearch-worker
      BlockDeviceMappings: *disk

file_mounts:
  ~/faultsearch: .
cluster_synced_files: []
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

setup_commands:
  - sudo apt-get update && sudo apt-get install --yes python3-venv
  - python3 -m venv ~/venv
  - ~/venv/bin/pip install --constraint ~/faultsearch/constraints.txt ~/faultsearch
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH' >> ~/.bashrc
head_setup_commands:
  - ~/venv/bin/pip install --constraint ~/faultsearch/constraints.txt boto3

head_start_ray_commands:
  - ray stop
  # With no worker up the cluster shows no GPU, so the head tells jobs that there are some.
  - >-
    FAULTSEARCH_GPUS_PER_TRIAL=1 ray start --head --port=6379 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
