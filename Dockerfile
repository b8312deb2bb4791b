# The image of every node in cluster.yaml. It also runs alone: see docs/cluster.md.
FROM python:3.14-trixie AS box2d
# LunarLander's Box2D has no wheel for this Python.
COPY constraints.txt /opt/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends swig \
    && pip wheel --no-deps --constraint /opt/constraints.txt --wheel-dir /opt/wheels box2d-py

FROM python:3.14-slim-trixie
COPY --from=box2d /opt/wheels /opt/wheels

# The autoscaler sets workers up over ssh and rsync; `ray stop` needs procps.
# Debian drops superseded versions, so pinning them would break the build.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client procps rsync \
    && rm -rf /var/lib/apt/lists/*

# First, or the next step would fetch PyPI's build of PyTorch and gigabytes of CUDA.
COPY constraints.txt /opt/rl_pareto/
RUN pip install --no-cache-dir --no-deps --constraint /opt/rl_pareto/constraints.txt \
    --index-url https://download.pytorch.org/whl/cpu torch

# Not in a virtual environment: the launcher's login shells reset PATH. The autoscaler needs boto3.
# pip compiles what it installs, but the base image leaves out the standard library's bytecode.
COPY . /opt/rl_pareto
RUN pip install --no-cache-dir --constraint /opt/rl_pareto/constraints.txt \
    /opt/rl_pareto boto3 /opt/wheels/*.whl pygame-ce \
    && python -m compileall -q -x "site-packages|/tests?/" /usr/local/lib/python3.14

# 1000 is the id of the host's first user, who owns the files that the launcher mounts.
RUN useradd --create-home --uid 1000 ray
USER ray
WORKDIR /home/ray
# Without the wait, `ray job stop` kills a sweep after 3 s, perhaps before its next checkpoint.
# Ray reports a cluster's start even with usage statistics off: the last line keeps that at home.
ENV HOME=/home/ray \
    MLFLOW_DISABLE_TELEMETRY=true \
    RAY_JOB_STOP_WAIT_TIME_S=90 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

# uv downloads the Python 3.10 that the reference engine needs.
RUN mkdir .ray mlflow && UV_NO_CACHE=1 rl-pareto prepare

CMD ["rl-pareto", "--help"]
