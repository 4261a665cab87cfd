FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/evalkit
WORKDIR /src
COPY requirements/server.txt requirements/
RUN /opt/evalkit/bin/pip install --no-cache-dir -r requirements/server.txt
COPY . .
RUN /opt/evalkit/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
COPY --from=build /opt/evalkit /opt/evalkit
RUN useradd --uid 10001 --user-group --home-dir /var/lib/evalkit --create-home evalkit
USER 10001:10001
WORKDIR /var/lib/evalkit
ENV PATH=/opt/evalkit/bin:$PATH \
    EVALKIT_DATA_DIR=/var/lib/evalkit \
    EVALKIT_HOST=0.0.0.0 \
    EVALKIT_MONITORING_PORT=9464
VOLUME /var/lib/evalkit
EXPOSE 4317 4318
# The monitoring port answers whichever parts run, and with or without TLS.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['EVALKIT_MONITORING_PORT'])); c.request('GET', '/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["evalkit"]
CMD ["serve"]
