# From the top of the checkout: docker build -f packaging/Dockerfile -t sonde .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY packaging packaging
RUN packaging/setup.sh ci build deb
COPY . .
RUN make deb

FROM ${BASE}
COPY --from=build /src/build/sonde_*.deb /tmp/
RUN apt-get update && \
    apt-get install -y --no-install-recommends /tmp/sonde_*.deb \
        ca-certificates libcurl4 libdebuginfod1 libdeflate0 libmicrohttpd12 libzstd1 && \
    rm -rf /tmp/sonde_*.deb /var/lib/apt/lists/*
# It stays root, since runtimes give added capabilities to no other user.
ENTRYPOINT ["sonde"]
CMD ["agent"]
