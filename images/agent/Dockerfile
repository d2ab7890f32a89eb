# Claude Code with one key, which neither it nor its shell-outs ever hold.
#
#   docker build -t entry . && docker build -t agent images/agent
#   docker run --rm -it -e ANTHROPIC_API_KEY -v "$PWD:/work" agent
#
# With a subscription, pass CLAUDE_CODE_OAUTH_TOKEN in place of the key.
ARG ENTRY=entry
ARG BASE=node:22-bookworm
FROM ${ENTRY} AS entry

FROM ${BASE}
ARG CLAUDE_CODE=2.1.358
ARG UID=1000
RUN command -v claude || npm install --global "@anthropic-ai/claude-code@${CLAUDE_CODE}"
# The agent cannot use sudo, so system packages go in here: --build-arg PACKAGES="gh jq".
ARG PACKAGES=""
RUN [ -z "${PACKAGES}" ] || { apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ${PACKAGES} \
 && rm -rf /var/lib/apt/lists/*; }

COPY --from=entry /entry /entry-gate /entry-proxy /usr/local/bin/
# The settings of entry, and the hook for each of three CLIs.
COPY etc/ /etc/

# Agent CLIs only take a shell that is called bash. Claude Code looks for it in
# SHELL, Codex in the passwd entry, and Gemini CLI on PATH.
RUN mkdir -p /usr/local/libexec/entry /home/agent /work \
 && ln -s /usr/local/bin/entry /usr/local/libexec/entry/bash \
 && sed -i "/^[^:]*:[^:]*:${UID}:/d" /etc/passwd \
 && echo "agent:x:${UID}:${UID}::/home/agent:/usr/local/libexec/entry/bash" >> /etc/passwd \
 && chown "${UID}:${UID}" /home/agent /work
ENV SHELL=/usr/local/libexec/entry/bash PATH=/usr/local/libexec/entry:${PATH}

USER ${UID}
WORKDIR /work
ENTRYPOINT ["/usr/local/bin/entry", "--"]
CMD ["claude"]
