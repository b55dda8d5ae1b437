# The listening service and its reports, without the learner's and Whisper's libraries.
# From the repository's root: docker build -f deploy/Dockerfile .

FROM python:3.14-slim

# GPBoost links to OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -r /var/lib/apt/lists
COPY pyproject.toml constraints.txt /source/
RUN pip install --no-cache-dir --constraint /source/constraints.txt --group /source/pyproject.toml:server
COPY . /source
RUN pip install --no-cache-dir --no-deps /source \
    && useradd --create-home --uid 1000 babblelab \
    && install -d -o babblelab -m 700 /data /backups

USER babblelab
WORKDIR /data
ENV BABBLELAB_HOME=/data BABBLELAB_BIND=0.0.0.0:8000
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["python", "/source/deploy/healthcheck.py"]
CMD ["gunicorn", "--config", "/source/deploy/gunicorn.conf.py"]
