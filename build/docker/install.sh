#!/bin/sh
# Lays out the image around the package in ROOT/opt/leveret.
# Usage: install.sh ROOT OWNER
set -eu
cd "$1"

folders='etc/rabbitmq etc/rabbitmq/conf.d var/lib/rabbitmq var/lib/rabbitmq/mnesia var/log/rabbitmq run/leveret'
mkdir -p usr/local/bin $folders
chown "$2" $folders
# The container may run as any user (--user). Only their owner can read the store and the token.
chmod 1777 $folders
echo "rabbitmq:x:$2::/var/lib/rabbitmq:/bin/sh" >> etc/passwd
echo "rabbitmq:x:${2#*:}:" >> etc/group

chmod +x opt/leveret/dist/cli/main.js opt/leveret/docker/docker-entrypoint.sh
ln -sf ../../../opt/leveret/docker/docker-entrypoint.sh usr/local/bin/docker-entrypoint.sh
for name in leveret rabbitmq-server rabbitmqctl rabbitmq-diagnostics rabbitmq-plugins rabbitmqadmin; do
  ln -s ../../../opt/leveret/dist/cli/main.js "usr/local/bin/$name"
done
