#!/bin/sh
# Started as root, the broker first gets its folders, which Docker creates as root's, and then runs as rabbitmq.
set -eu

case "${1:-}" in
  '' | -*) set -- rabbitmq-server "$@" ;;
esac

case "$(id -u) ${1##*/}" in
  '0 rabbitmq'* | '0 leveret')
    for folder in "$RABBITMQ_DATA_DIR" "$LEVERET_RUN_DIR" "$LEVERET_DEFAULT_LOG_BASE" "${RABBITMQ_LOG_BASE:-}" \
      "${RABBITMQ_MNESIA_BASE:-}" "${RABBITMQ_MNESIA_DIR:-}" "${LEVERET_DATA_DIR:-}"; do
      # A read-only mount cannot change hands. If the broker needs to write there, it says so itself.
      [ -z "$folder" ] || { mkdir -p "$folder" && find -H "$folder" ! -user 999 -exec chown -h 999 {} +; } || true
    done
    exec setpriv --reuid 999 --regid 999 --clear-groups "$@"
    ;;
esac
exec "$@"
