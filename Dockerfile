# The image of every node in cluster.yaml. It also runs alone: see docs/cluster.md.
FROM python:3.11-slim-bookworm

# Ray's launcher copies files into the container with rsync; `ray stop` needs procps.
# Debian drops superseded versions, so pinning them would break the build.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends procps rsync \
    && rm -rf /var/lib/apt/lists/*

# First, or the next step would fetch PyPI's build of PyTorch and gigabytes of CUDA.
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch==2.13.0

# Not in a virtual environment: the launcher's login shells reset PATH. The autoscaler needs boto3.
# pip compiles what it installs, but the base image leaves out the standard library's bytecode.
COPY . /opt/rl_pareto
RUN pip install --no-cache-dir /opt/rl_pareto "boto3>=1.40,<2" \
    && python -m compileall -q -x "site-packages|/tests?/" /usr/local/lib/python3.11

# 1000 is the id of the host's first user, who owns the files that the launcher mounts.
RUN useradd --create-home --uid 1000 ray
USER ray
WORKDIR /home/ray
# Ray reports a cluster's start even with usage statistics off: the last line keeps that at home.
ENV HOME=/home/ray \
    MLFLOW_DISABLE_TELEMETRY=true \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

# uv downloads the Python 3.10 that the reference engine needs.
RUN mkdir .ray mlflow && UV_NO_CACHE=1 rl-pareto prepare

CMD ["rl-pareto", "--help"]
