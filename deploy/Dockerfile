# From the root of the checkout: docker build -f deploy/Dockerfile -t spangate:local .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY client client
COPY collector collector
COPY extractor extractor
COPY service service
ARG EXTRAS=postgres
RUN python -m venv /opt/spangate && /opt/spangate/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.11-slim
# A new named volume takes the owner of this folder.
RUN useradd --uid 10001 --user-group --no-create-home spangate && install -d -o spangate -g spangate /data
COPY --from=build /opt/spangate /opt/spangate
COPY deploy/healthcheck.py /opt/spangate/healthcheck.py
ENV PATH=/opt/spangate/bin:$PATH \
    SPANGATE_HOST=0.0.0.0 \
    SPANGATE_DB=/data/spangate.db
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
EXPOSE 4317 4318
HEALTHCHECK --interval=10s --timeout=6s --start-period=30s CMD ["python", "/opt/spangate/healthcheck.py"]
ENTRYPOINT ["spangate"]
CMD ["serve"]
