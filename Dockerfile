FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/threadlog && /opt/threadlog/bin/pip install --constraint /source/constraints.txt /source

FROM python:3.11-slim
# Agent sessions use these.
RUN apt-get update && apt-get install --yes --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 threadlog \
    && install -d -o threadlog -m 700 /data
COPY --from=build /opt/threadlog /opt/threadlog
ENV PATH=/opt/threadlog/bin:$PATH THREADLOG_DATA_DIR=/data
USER threadlog
VOLUME /data
EXPOSE 5454
ENTRYPOINT ["threadlog"]
CMD ["serve", "--bind", "0.0.0.0:5454", "--allow-remote"]
