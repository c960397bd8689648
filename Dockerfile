# docker build -t mlpack .                            the full command
# docker build -t mlpack-runtime --target runtime .   inspect, run and serve, with no compiler and no shell
#
# With --build-context deb=DIR, the .deb in that folder is used and nothing is compiled.
ARG BASE=debian:bookworm-slim

# The build's packages, in a layer that a change to the sources leaves alone.
FROM ${BASE} AS toolchain
WORKDIR /src
COPY scripts/common.sh scripts/
COPY scripts/packages/build.txt scripts/packages/deb.txt scripts/packages/
RUN bash -c 'source scripts/common.sh && install_packages build deb'

FROM toolchain AS build
COPY . .
# The cache may be a folder of the host's, which is not this build's to trim. Its entries are keyed by the locale.
RUN LANG=C.UTF-8 CCACHE_DIR=/ccache CCACHE_MAXSIZE=0 scripts/deb

FROM scratch AS deb
COPY --from=build /src/build/*.deb /

FROM ${BASE} AS installed
COPY --from=deb /mlpack-aot_*.deb /tmp/
RUN --mount=type=bind,source=scripts,target=/mnt/scripts \
    /mnt/scripts/install /tmp/*.deb && apt-get clean && rm -rf /tmp/*.deb /var/lib/apt/lists/*

FROM installed AS runtime-files
RUN mkdir /slim && cp --parents --dereference --target-directory=/slim /usr/bin/mlpack-runtime \
    $(ldd /usr/bin/mlpack-runtime | grep -o '/[^ ]*')

FROM scratch AS runtime
COPY --from=runtime-files /slim /
USER 65532:65532
WORKDIR /models
ENTRYPOINT ["/usr/bin/mlpack-runtime"]
CMD ["--help"]

FROM installed AS full
WORKDIR /models
ENTRYPOINT ["mlpack"]
CMD ["--help"]
