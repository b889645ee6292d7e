# The image of every pod in charts/shipyard. See docs/production.md.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2

# The build of Helm that tests/peers runs. It is one static program.
FROM ${MICROMAMBA_IMAGE} AS helm
RUN micromamba create --quiet --yes --prefix /tmp/helm --channel conda-forge kubernetes-helm=4.2.0

FROM ${PYTHON_IMAGE} AS wheel
COPY . /source
RUN python -m pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source && cp /source/constraints.txt /wheel

FROM ${PYTHON_IMAGE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 shipyard \
    && useradd --uid 10001 --gid 10001 --home-dir /tmp --no-create-home shipyard
COPY --from=helm --chown=0:0 /tmp/helm/bin/helm /usr/local/bin/helm
# Into the image's own Python, so that the command is /usr/local/bin/shipyard, where Airship's scripts call it.
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    python -m pip install --no-cache-dir --constraint /wheel/constraints.txt "$(echo /wheel/*.whl)[celery,keystone]"
# The base image has no bytecode for the standard library, and a read-only root cannot gain any.
RUN python -m compileall -q -x 'site-packages|/tests?/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

USER 10001:10001
WORKDIR /tmp
ENV SHIPYARD_API__BIND=0.0.0.0:9000
EXPOSE 9000
ENTRYPOINT ["/usr/local/bin/shipyard"]
CMD ["server"]
