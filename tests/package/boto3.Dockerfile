# For scripts/check-package: a client, which joins the network of the container that it tries.
FROM debian:trixie-slim
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends python3-boto3
COPY first_write.py /
ENV AWS_EC2_METADATA_DISABLED=true
CMD ["python3", "/first_write.py"]
