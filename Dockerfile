FROM node:22-slim AS build
WORKDIR /opt/leveret
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:22-slim
COPY --from=build /opt/leveret/package.json /opt/leveret/
COPY --from=build /opt/leveret/node_modules /opt/leveret/node_modules
COPY --from=build /opt/leveret/dist /opt/leveret/dist
COPY build/docker /opt/leveret/docker
# The user rabbitmq has the ids of RabbitMQ's image, so that its volumes can be used as they are.
RUN sh /opt/leveret/docker/install.sh / 999:999

# 3.13, 4.2 or 4.3. Without it, rabbitmq.conf decides, and the default is 4.2.
ARG RABBITMQ_VERSION
ENV LEVERET_RABBITMQ_VERSION=$RABBITMQ_VERSION
ENV LEVERET_DEFAULTS_FILE=/opt/leveret/docker/defaults.conf
ENV LEVERET_CONFIG_DIR=/etc/rabbitmq
ENV RABBITMQ_DATA_DIR=/var/lib/rabbitmq
# RabbitMQ's own variables would override rabbitmq-env.conf.
ENV LEVERET_DEFAULT_MNESIA_BASE=/var/lib/rabbitmq/mnesia
ENV LEVERET_DEFAULT_LOG_BASE=/var/log/rabbitmq
ENV LEVERET_PREVIOUS_DATA_DIR=/var/lib/rabbitmq/leveret
ENV LEVERET_RUN_DIR=/run/leveret
# Otherwise glibc keeps freed memory apart for each of LevelDB's threads, which adds up to 100 MiB under load.
ENV MALLOC_ARENA_MAX=1

VOLUME /var/lib/rabbitmq
EXPOSE 1883 5671 5672 8883 15671 15672 15674 15675 15692 61613 61614
HEALTHCHECK --interval=10s --start-period=5s CMD ["rabbitmq-diagnostics", "-q", "ping"]
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["rabbitmq-server"]
