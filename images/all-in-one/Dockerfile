# A frontend, a backend and a helper in one container, each with only its own secrets.
# compose.yaml says how to run it, and entry.yaml who gets what.
ARG ENTRY=entry
ARG BASE=node:22-bookworm-slim
FROM ${ENTRY} AS entry

FROM ${BASE}
COPY --from=entry /entry /usr/local/bin/
COPY entry.yaml /etc/entry/
COPY app/ /app/

WORKDIR /app
EXPOSE 8080
HEALTHCHECK --interval=5s CMD ["entry", "health"]
ENTRYPOINT ["/usr/local/bin/entry", "--"]
