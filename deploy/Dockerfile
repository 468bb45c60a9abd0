# From the repository's root: docker build -f deploy/Dockerfile -t geotag:0.1.0 .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/geotag && /opt/geotag/bin/pip install --no-cache-dir '/source[all]'
RUN HF_HOME=/opt/models /opt/geotag/bin/python -c \
      "from geotag.features.model import DEFAULT_MODEL, Backbone; Backbone.find(DEFAULT_MODEL)" \
    && HF_HOME=/opt/models /opt/geotag/bin/python -c \
      "from geotag.features.witness import Witness; Witness(None, 'cpu').load()" \
    && chmod -R a+rX /opt/models

FROM python:3.11-slim
RUN useradd --uid 10001 --home-dir /tmp geotag && install -d -o geotag -g geotag /data
COPY --from=build /opt /opt
# Compiled code depends on the processor, so it is made at start. Only /tmp needs to be writable.
ENV PATH=/opt/geotag/bin:$PATH HF_HOME=/opt/models HF_HUB_OFFLINE=1 XDG_CACHE_HOME=/tmp/cache NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
ENTRYPOINT ["geotag"]
