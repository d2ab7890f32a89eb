# A toolchain for C and Python projects. It needs no entry and no user of its own:
# `entry toolchain run` brings the first and runs as the caller.
#
#   docker build -t toolchain images/toolchain
#   entry toolchain run toolchain -- make test
ARG BASE=debian:stable-slim
FROM ${BASE}
RUN apt-get update \
 && apt-get install --yes --no-install-recommends build-essential ca-certificates git python3 python3-venv \
 && rm -rf /var/lib/apt/lists/*
ENV LANG=C.UTF-8
CMD ["bash"]
