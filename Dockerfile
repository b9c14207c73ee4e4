# docker build -t streamheal:0.3.0 .
# Add extras with --build-arg EXTRAS=faust,s3, and compile the hot modules with --build-arg COMPILED=true
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
# For a dependency that has no wheel for the platform.
RUN apt-get update && apt-get install -y --no-install-recommends build-essential
ARG EXTRAS=""
ARG COMPILED=false
WORKDIR /src
COPY pyproject.toml requirements.lock README.md ./
COPY streamheal streamheal
# acryl-datahub depends on pip, which streamheal does not need.
RUN python -m venv --without-pip /opt/streamheal \
    && HATCH_BUILD_HOOK_ENABLE_MYPYC=$COMPILED \
        pip --python /opt/streamheal/bin/python install --no-cache-dir --constraint requirements.lock \
        ".${EXTRAS:+[$EXTRAS]}" \
    && pip --python /opt/streamheal/bin/python uninstall --yes pip

FROM ${PYTHON_IMAGE}
RUN pip uninstall --yes pip setuptools wheel \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp --shell /usr/sbin/nologin streamheal \
    && install -d -o 10001 -g 10001 /var/lib/streamheal
COPY --from=build /opt/streamheal /opt/streamheal
ENV PATH=/opt/streamheal/bin:$PATH PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
USER 10001:10001
WORKDIR /var/lib/streamheal
EXPOSE 9464
ENTRYPOINT ["streamheal"]
CMD ["run"]
