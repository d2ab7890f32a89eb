# The released image. GoReleaser puts the programs of one platform beside this file.
FROM scratch
COPY entry entry-gate entry-oci entry-proxy /
ENTRYPOINT ["/entry"]
