ARG BASE=debian:12-slim

FROM $BASE AS build
COPY . /clary
RUN /clary/scripts/package deb

FROM $BASE
RUN --mount=from=build,source=/clary/build/packages,target=/packages \
    apt-get update && apt-get install --yes --no-install-recommends /packages/*.deb && rm -r /var/lib/apt/lists
# SageMaker passes `train` or `serve`, which then read /opt/ml.
ENTRYPOINT ["clary"]
