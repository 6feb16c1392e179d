#!/bin/sh
# Lays out the image around the package in ROOT/opt/leveret.
# Usage: install.sh ROOT OWNER
set -eu
cd "$1"

mkdir -p usr/local/bin etc/rabbitmq/conf.d var/lib/rabbitmq/mnesia run/leveret
chown "$2" var/lib/rabbitmq var/lib/rabbitmq/mnesia run/leveret
# The container may run as any user (--user). Only their owner can read the files inside.
chmod 1777 var/lib/rabbitmq var/lib/rabbitmq/mnesia run/leveret
chmod +x opt/leveret/dist/cli/main.js
for name in leveret rabbitmq-server rabbitmqctl rabbitmq-diagnostics rabbitmq-plugins; do
  ln -s ../../../opt/leveret/dist/cli/main.js "usr/local/bin/$name"
done
